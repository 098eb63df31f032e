import pytest

from tests.support import CLEARED, play
from tests.synthetic.builder import Session

ON = {"micro_time.enabled": True}


def paused(minutes, session=None):
    session = session or Session()
    session.human().reads(12).tool("Agent", 1_900).tool("Agent", 1_900).reply()
    return session.pause(minutes).human().reply()


@pytest.mark.parametrize(("minutes", "results"), [(59.99, 0), (60, 7), (60.01, 7)])
def test_clears_all_but_five_after_an_hour_and_never_an_agents_answer(minutes, results):
    assert play(paused(minutes), ON).totals["tokens_freed"] == results * CLEARED


def test_fires_on_the_request_after_the_pause():
    (event,) = play(paused(61), ON, {"micro_time.keep": 10}).events
    assert (event["request"], event["results_cleared"]) == ("msg_s1_16", 2)


def test_leaves_subagents_alone_unless_told():
    session = Session().human().reply()
    paused(61, session.subagent("helper"))
    assert not play(session, ON).events
    assert play(session, ON, {"micro_time.subagents": True}).totals["tokens_freed"] == 7 * CLEARED


def test_per_result_ages_each_result_with_no_long_pause():
    session = Session().human()
    for _ in range(4):
        session.reads(2).reply().pause(25).human()
    played = play(session.reply(), ON, {"micro_time.per_result": True, "micro_time.keep": 1})
    assert [(each["request_number"], each["results_cleared"]) for each in played.events] == [
        (10, 2),
        (13, 2),
    ]


def test_masking_keeps_the_results_of_the_newest_ten_rounds():
    played = play(Session().human().reads(13).reply(), policy="masking")
    assert [event["request_number"] for event in played.events] == [12, 13, 14]
