import pytest

from tests.support import play, steady
from tests.synthetic.builder import Session


@pytest.mark.parametrize(("window", "blocked"), [(40_099, 1), (40_100, 0), (40_101, 0)])
def test_a_prompt_is_refused_only_above_the_models_window(window, blocked):
    totals = play(steady(10), {"window.model_tokens": window}).totals
    assert (totals["blocked_requests"], totals["requests"]) == (blocked, 11 - blocked)


def test_a_blocked_request_is_not_billed_and_its_growth_stays():
    played = play(steady(10), {"window.model_tokens": 37_000})
    assert [(each["prompt"], each["cost"]) for each in played.requests[9:]] == [
        (38_100, 0),
        (40_100, 0),
    ]
    assert played.totals["output_tokens"] == 900


def test_the_users_window_never_exceeds_the_models():
    assert play(steady(1), {"window": "1M"}).request(1)["trigger"] == 167_000


@pytest.mark.parametrize(
    "session",
    [steady(1, model="claude-sonnet-4-6[1m]"), Session().human().reads(2, 100_000).reply()],
    ids=["suffix", "prompts past 200K"],
)
def test_a_1m_window_is_recognised(session):
    assert play(session).request(1)["trigger"] == 967_000


def test_the_blocking_threshold_is_taken_on_the_models_window():
    assert play(steady(1), {"window": "100k"}).request(1)["blocking"] == 177_000


def test_a_changed_prefix_moves_every_prompt_and_breaks_nothing():
    played = play(steady(2), {"window.prefix_change_tokens": -5_000})
    assert [(each["prompt"], each["read"]) for each in played.requests] == [
        (15_100, 0),
        (17_100, 15_100),
        (19_100, 17_100),
    ]


def test_the_subagent_window_leaves_the_main_thread_alone():
    session = steady(25)
    session.subagent("helper").human().reads(25).reply()
    played = play(session, {"auto.enabled": True, "window.subagent_tokens": 93_000})
    assert [event["thread"] for event in played.events] == ["s1/agent-helper"]
