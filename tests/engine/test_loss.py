"""What a policy loses, and what that costs."""

from pathlib import Path

import pytest

from tests.support import LONG, analyze, analyze_json, auto_at, play, steady
from tests.synthetic.builder import Session, words, write_rows

CLEAR_ALL_BUT_ONE = {"api_tools.enabled": True, "api_tools.trigger_tokens": 0, "api_tools.keep": 1}


def asks_again(arguments):
    session = Session().human().tool("query", 3_000, {"command": "a", "description": "First"})
    return session.tool("query", 100, {"command": "b"}).tool("query", 500, arguments).reply()


@pytest.mark.parametrize(("command", "needed"), [("a", 1), ("c", 0)])
def test_a_repeated_call_needs_its_dropped_result_again_and_pays_to_fetch_it(command, needed):
    played = play(asks_again({"command": command, "description": "Again"}), CLEAR_ALL_BUT_ONE)
    assert (played.totals["needed_again"], played.totals["refetched_tokens"]) == (
        needed,
        3_000 * needed,
    )
    assert played.request(4)["growth"] == 600 + 3_000 * needed


def test_nothing_is_needed_again_while_it_is_held_and_the_charge_can_be_turned_off():
    session = asks_again({"command": "a", "description": "First"})
    assert play(session).totals["needed_again"] == 0
    totals = play(session, CLEAR_ALL_BUT_ONE, {"refetch.enabled": False}).totals
    assert (totals["needed_again"], totals["refetched_tokens"]) == (1, 0)


def test_truncation_pays_too_and_a_summary_pays_by_rereading():
    session = (
        Session().human().read("/a", 4_000).reads(20).tool("Edit", 10, {"file_path": "/a"}).reply()
    )
    cut = play(session, {"truncate.enabled": True, "window.tokens": 70_000}).totals
    summarised = play(session, auto_at(50_000)).totals
    assert [(each["needed_again"], each["refetched_tokens"]) for each in (cut, summarised)] == [
        (1, 4_000),
        (1, 0),
    ]


@pytest.mark.parametrize(
    ("settings", "dropped"),
    [
        ({}, (100, 1)),
        ({"summary.keep_rounds": 1}, (100, 0)),
        ({"summary.keep_human_tokens": 60}, (40, 1)),
    ],
)
def test_human_text_and_results_that_were_never_seen_are_counted(settings, dropped):
    totals = play(steady(21), auto_at(60_000), settings).totals
    assert (totals["human_tokens_dropped"], totals["unseen_results_dropped"]) == dropped


def test_no_row_is_best_by_an_assumption():
    flags = ("sweep", LONG, "--vary", "summary.tokens=0,4k")
    assert [(row["rank"], row["assumes"]) for row in analyze_json(*flags)["rows"]] == [
        (None, ["summary.tokens"])
    ] * 2
    assert "no row is best" in " ".join(analyze(*flags).stdout.split())


def own_harness():
    rows = [{"role": "system", "content": words(5_000)}, {"role": "user", "content": words(100)}]
    for n in range(30):
        call = {"id": f"c{n}", "function": {"name": "lookup", "arguments": {"n": n}}}
        usage = {"input_tokens": 5_100 + 2_000 * n, "output_tokens": 100}
        rows.append(
            {
                "role": "assistant",
                "model": "claude-sonnet-4-6",
                "tool_calls": [call],
                "usage": usage,
            }
        )
        rows.append({"role": "tool", "tool_call_id": f"c{n}", "content": words(1_900)})
    return write_rows("own.jsonl", rows)


def test_a_policy_that_matches_none_of_a_logs_tools_says_so():
    flags = ("replay", own_harness(), "--policy", "masking")
    assert (
        "micro.tools matches none of the tools here (lookup)"
        in analyze(*flags, "--warnings").stderr
    )
    assert "matches none" not in analyze(*flags, "--set", "micro.tools=lookup", "--warnings").stderr


def test_a_lifetime_gives_a_cache_to_a_log_that_had_none():
    without, cached = (play(own_harness(), each).request(30) for each in ({}, {"ttl": "1h"}))
    assert (without["input"], without["read"]) == (63_100, 0)
    assert (cached["input"], cached["write_1h"], cached["read"]) == (0, 2_000, 61_100)


def test_a_breakpoint_before_the_edit_keeps_what_precedes_it():
    path = steady(30, shared_prefix=20_000).write(Path())
    last, before = (
        play(path, {"cache.breakpoints": each}, policy="masking").request(31)
        for each in ("last", "before_edit")
    )
    assert (last["read"], before["read"]) == (20_000, 20_100 + 19 * 108)
