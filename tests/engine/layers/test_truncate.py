import pytest

from tests.support import effective, play, steady


@pytest.mark.parametrize(("window", "fired"), [(60_099, 1), (60_100, 0), (60_101, 0)])
def test_drops_the_oldest_rounds_once_past_the_effective_window(window, fired):
    played = play(steady(20), effective(window), policy="truncate")
    assert played.fired == [(21, "truncate", 60_100, 60_000)] * fired


def test_a_lower_target_drops_more_and_makes_no_call():
    played = play(steady(20), effective(60_000), {"truncate.target_percent": 50}, policy="truncate")
    assert played.fired == [(21, "truncate", 60_100, 30_000)]
    assert (played.totals["compactions"], played.totals["overhead_usd"]) == (0, 0)
