import pytest

from tests.support import play
from tests.synthetic.builder import Session

ON = {"idle.enabled": True, "idle.min_tokens": 60_000}


def resumed(minutes, ttl="1h"):
    """It idles at 60,200 tokens."""
    return Session(ttl=ttl).human().reads(20).reply().pause(minutes).human().reply()


@pytest.mark.parametrize(("minutes", "request_number"), [(53.99, None), (54, 22), (54.01, 22)])
def test_acts_after_54_minutes_or_when_never_resumed(minutes, request_number):
    assert [each[:2] for each in play(resumed(minutes), ON).fired] == [(request_number, "idle")]


@pytest.mark.parametrize(("least", "fired"), [(60_199, True), (60_200, True), (60_201, False)])
def test_needs_a_large_thread(least, fired):
    played = play(resumed(120), ON, {"idle.min_tokens": least})
    assert ((22, "idle", 60_300, 23_100) in played.fired) == fired


def test_needs_the_1_hour_cache():
    assert not play(resumed(120, "5m"), ON).events
    assert play(resumed(120, "5m"), ON, {"ttl": "1h"}).events


def test_the_call_finds_the_cache_warm_and_nobody_waits():
    totals = play(resumed(120), ON).totals
    assert totals["overhead_usd"] == pytest.approx((60_100 * 0.3 + 1_700 * 3 + 3_000 * 15) / 1e6)
    assert totals["wait_seconds"] == 0


@pytest.mark.parametrize(
    ("first_open", "then_open", "request_numbers"),
    [(0, 0, []), (53, 53, []), (55, 0, [22]), (50, 10, []), (0, 55, [None])],
)
def test_a_closed_client_compacts_only_if_it_idled_first(first_open, then_open, request_numbers):
    session = Session(ttl="1h").human().reads(20).reply().quit(first_open)
    session.pause(120).human().reply().quit(then_open)
    assert [event["request_number"] for event in play(session, ON).events] == request_numbers
