import pytest

from tests.support import play, steady
from tests.synthetic.builder import Session


@pytest.mark.parametrize(("window", "request_number"), [(60_099, 21), (60_100, 22), (60_101, 22)])
def test_acts_once_a_prompt_is_refused(window, request_number):
    played = play(steady(22), {"window.model_tokens": window}, policy="reactive-only")
    assert played.outcomes == [
        (request_number, "window", "too_long"),
        (request_number, "reactive", "ok"),
    ]
    assert (played.totals["calls_wasted"], played.totals["blocked_requests"]) == (1, 0)


def test_the_newest_rounds_are_set_aside_until_the_rest_fits():
    played = play(steady(20), {"window.model_tokens": 60_000}, policy="reactive-only")
    assert played.fired[-1] == (21, "reactive", 60_100, 23_000 + 2_000)


def test_a_result_too_large_for_any_summary_blocks_the_request():
    session = Session().human().reads(2).read("/app/huge", 50_000).reply()
    played = play(session, {"window.model_tokens": 60_000}, policy="reactive-only")
    assert played.outcomes[-1] == (4, "reactive", "too_long")
    assert played.totals["blocked_requests"] == 1
