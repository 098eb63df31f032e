import pytest

from tests.support import effective, play, steady
from tests.synthetic.builder import Session

ON = {"collapse.enabled": True, **effective(100_000)}


@pytest.mark.parametrize(
    ("first_prompt", "request_number"), [(19_999, 37), (20_000, 36), (20_001, 36)]
)
def test_commits_at_90_percent(first_prompt, request_number):
    assert play(steady(37, prefix=first_prompt - 100), ON).fired[0][0] == request_number


def test_a_span_shrinks_to_a_tenth_for_one_call_in_the_background():
    played = play(steady(35), ON)
    assert played.fired == [(36, "collapse", 90_100, 90_100 - 20_100 + 2_010)]
    assert played.totals["overhead_usd"] > 0
    assert played.totals["wait_seconds"] == 0


@pytest.mark.parametrize(("size", "seconds"), [(94_999, 0), (95_000, 60), (95_001, 60)])
def test_from_95_percent_the_request_waits(size, seconds):
    session = Session().human().reads(30).read("/app/big", size - 80_200).reply()
    assert play(session, ON).totals["wait_seconds"] == seconds


def test_auto_never_fires_while_it_is_on():
    late = {"auto.enabled": True, "collapse.commit_percent": 95}
    assert {event["layer"] for event in play(steady(45), ON, late).events} == {"collapse"}
