import pytest

from tests.support import effective, play, steady
from tests.synthetic.builder import Session

ON = {"snip.enabled": True, **effective(100_000)}


@pytest.mark.parametrize(
    ("first_prompt", "request_number"), [(19_999, 22), (20_000, 22), (20_001, 21)]
)
def test_acts_only_above_60_percent(first_prompt, request_number):
    assert play(steady(22, prefix=first_prompt - 100), ON).fired[0][0] == request_number


def test_drops_whole_rounds_down_to_45_percent_and_breaks_the_cache():
    played = play(steady(21), ON)
    assert played.fired == [(21, "snip", 60_100, 44_100)]
    assert played.request(21)["broke"]
    assert played.totals["overhead_usd"] == 0


def test_spares_the_newest_rounds():
    assert play(steady(20), ON, {"snip.keep_rounds": 17}).fired == [(21, "snip", 60_100, 54_100)]


def test_spares_human_text():
    session = Session().human(40_000).reads(12, 900).reply()
    played = play(session, ON, {"snip.keep_rounds": 1})
    assert played.request(13)["prompt"] == 61_000  # prefix, human text and the newest round


def test_what_it_frees_is_taken_off_before_auto_looks():
    auto = {"auto.enabled": True, "auto.buffer_tokens": 40_000, **effective(100_000)}
    assert play(steady(21), auto).fired[0][:2] == (21, "auto")
    assert play(steady(21), auto, ON).fired == [(21, "snip", 60_100, 44_100)]
