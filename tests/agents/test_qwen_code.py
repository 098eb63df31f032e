"""What only Qwen Code's telemetry and its subagents' files tell."""

from pathlib import Path

import pytest

from tests.support import analyze_json, history_of, usage_of
from tests.synthetic.linked_logs import ToldChat, qwen_with_subagent

SUBAGENT = Path("p/subagents/s1/agent-look.jsonl")


def recorded(*paths):
    return analyze_json("replay", "--strict", *paths)["recorded"]


@pytest.mark.parametrize("has_its_file", [True, False])
def test_a_subagent_is_found_beside_a_named_chat_priced_and_billed_once(has_its_file):
    chat = qwen_with_subagent("p")
    assert history_of(chat).results.height == 3
    if not has_its_file:
        SUBAGENT.unlink()
    totals = recorded(chat)
    assert (usage_of(totals), totals["unpriced_requests"]) == ((4, 28_100, 0, 0, 400), 0)


@pytest.mark.parametrize("meta", [{"model": "m"}, {"persistedCliFlags": {"model": "m"}}])
def test_without_its_chat_a_subagent_has_the_model_of_the_file_beside_it(meta):
    qwen_with_subagent("p", meta=meta)
    assert set(history_of(SUBAGENT).requests["model"]) == {"m"}


def test_a_subagents_compaction_shows_as_a_fall_and_its_call_is_in_the_chat():
    totals = recorded(qwen_with_subagent("p", (5_000, 60_000, 9_000)))
    assert (totals["compactions"], totals["overhead_usd"]) == (1, 0)
    assert totals["input_tokens"] == 10_100 + 74_000 + 60_900


def test_summary_calls_retries_and_background_agents_are_billed_as_logged():
    chat = ToldChat().human().tell(10_100, output=7).commands(2).tell(14_500, output=2_000)
    chat.compact().reply().tell(3_000, output=50, subagent_name="memory")
    totals = recorded(chat.write())
    assert (totals["compactions"], totals["overhead_usd"]) == (1, 0)
    assert usage_of(totals)[1:] == (14_100 + 10_100 + 14_500 + 3_000, 0, 20_100, 2_357)


@pytest.mark.parametrize(
    ("opening", "layer"), [("the first message", "micro_size"), ("a summary", "manual")]
)
def test_a_compression_that_keeps_the_opening_is_a_clearing(opening, layer):
    chat = ToldChat()
    chat.add_human("the first message")
    chat.commands(2).add_compaction(opening)
    chat.rows[-1]["systemPayload"]["info"]["triggerReason"] = "manual"
    assert history_of(chat.reply().write()).boundaries["layer"].to_list() == [layer]
