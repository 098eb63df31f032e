import pytest

from tests.support import CLEARED, play, steady
from tests.synthetic.builder import Session

ON = {"api_tools.enabled": True, "api_tools.trigger_tokens": 39_000}


@pytest.mark.parametrize(("trigger", "fired"), [(40_099, 1), (40_100, 0), (40_101, 0)])
def test_acts_only_above_its_trigger(trigger, fired):
    played = play(steady(10), ON, {"api_tools.trigger_tokens": trigger})
    assert played.fired == [(11, "api_tools", 40_100, 40_100 - 7 * CLEARED)] * fired
    assert played.totals["cache_breaks"] == fired


@pytest.mark.parametrize(("least", "fired"), [(7 * CLEARED, 1), (7 * CLEARED + 1, 0)])
def test_clears_at_least_so_much_or_nothing(least, fired):
    assert len(play(steady(10), ON, {"api_tools.clear_at_least_tokens": least}).events) == fired


def test_takes_any_tool_that_is_not_excluded():
    session = Session().human().tool("Agent", 1_900).reads(9).reply()
    assert play(session, ON).events[0]["results_cleared"] == 7
    assert play(session, ON, {"api_tools.exclude_tools": "Agent"}).events[0]["results_cleared"] == 6


def test_clear_inputs_takes_the_calls_too():
    totals = play(steady(10), ON, {"api_tools.clear_inputs": True}).totals
    assert totals["tokens_freed"] == 7 * (CLEARED + 100)
