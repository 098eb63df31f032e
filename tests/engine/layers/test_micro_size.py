import pytest

from tests.support import CLEARED, play, steady

ON = {"micro_size.enabled": True}


@pytest.mark.parametrize(
    ("trigger", "request_number"), [(100_099, 41), (100_100, 41), (100_101, 42)]
)
def test_acts_at_or_above_its_trigger(trigger, request_number):
    assert (
        play(steady(42), ON, {"micro_size.trigger_tokens": trigger}).fired[0][0] == request_number
    )


def test_by_default_it_clears_to_40k_of_results_at_the_warning_line():
    # 64 results are 121,600 tokens, and 21 of them are the most that fit in 40,000.
    played = play(steady(65), ON)
    assert played.fired == [(65, "micro_size", 148_100, 148_100 - 43 * CLEARED)]
    assert played.request(65)["broke"]


@pytest.mark.parametrize(("least", "request_number"), [(20_899, 33), (20_900, 33), (20_901, 34)])
def test_waits_until_it_frees_enough(least, request_number):
    settings = {"micro_size.trigger_tokens": 0, "micro_size.min_freed_tokens": least}
    assert play(steady(34), ON, settings).fired[0][0] == request_number


def test_spares_the_newest_whatever_the_target():
    settings = {"micro_size.trigger_tokens": 60_000, "micro_size.target_tokens": 0}
    assert play(steady(20), ON, settings).events[0]["results_cleared"] == 17
