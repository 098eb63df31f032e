from pathlib import Path

import pytest

from tests.support import LONG, analyze, analyze_json, steady
from tests.synthetic.builder import Session


def test_the_policy_in_force_scores_well():
    found = analyze_json("validate", LONG)
    assert (found["triggers"]["exact"], found["triggers"]["spurious"]) == (3, 0)
    assert found["after_compaction"]["cost_median_error"] < 0.05
    assert found["cache_reads"]["exact_rate"] > found["cache_reads"]["trivial_exact_rate"]
    assert [row["model"] for row in found["triggers"]["by_model"]] == ["claude-sonnet-4-6"]


@pytest.mark.parametrize(
    ("flags", "check", "score", "bad"),
    [
        ("--window 120k", "triggers", "spurious_rate", lambda rate: rate == 1),
        ("--buffer 0", "triggers", "exact_rate", lambda rate: rate == 0),
        ("--policy none", "triggers", "exact_rate", lambda rate: rate == 0),
        ("--set summary.tokens=40k", "after_compaction", "prompt_median_error", lambda e: e > 0.5),
        ("--set summary.reread_tokens=40k", "rereading", "median_error_tokens", lambda e: e > 20e3),
    ],
)
def test_a_wrong_policy_scores_badly(flags, check, score, bad):
    assert bad(analyze_json("validate", LONG, *flags.split())[check][score])
    assert not bad(analyze_json("validate", LONG)[check][score])


def test_a_wrong_lifetime_scores_worse():
    right, wrong = (analyze_json("validate", LONG, "--ttl", ttl) for ttl in ("5m", "1h"))
    assert wrong["cache_reads"]["exact_rate"] < right["cache_reads"]["exact_rate"]


def test_a_compactions_own_size_is_no_part_of_its_prediction():
    def case(size):
        session = Session().human().reads(74).compact(summary=size, restored=size).reads(5).reply()
        return analyze_json("validate", session.write(Path()))["after_compaction"]["cases"][0]

    small, large = case(1_000), case(9_000)
    assert large["recorded_prompt"] - small["recorded_prompt"] == 16_000
    assert large["predicted_prompt"] == small["predicted_prompt"]


def test_a_trigger_is_not_learned_from_the_boundary_that_it_predicts():
    session = Session().human().reads(34).compact().reply()
    (case,) = analyze_json("validate", session.write(Path()))["triggers"]["cases"]
    assert (case["line"], case["exact"], case["tokens_short"]) == (167_000, False, 167_000 - 88_100)


def test_a_read_is_not_predicted_from_itself():
    session = Session().human().reads(9)
    session.cached = 1_234
    found = analyze_json("validate", session.reply().write(Path()))["cache_reads"]
    assert found["exact_rate"] == 8 / 9


def test_the_trigger_in_force_shows_when_a_setting_took_hold():
    session = Session().human().reads(74).compact().reads(29).compact().reply()
    found = analyze_json("validate", session.write(Path()))["trigger_in_force"]
    assert [(each["window"], each["is_default"]) for each in found] == [
        (200_000, True),
        (120_000, False),
    ]


def test_a_sweep_warns_of_triggers_far_from_any_recorded():
    assert "triggers under" in analyze("sweep", LONG, "--vary", "window=100k,200k").stderr
    assert "triggers under" not in analyze("sweep", LONG, "--vary", "window=160k,200k").stderr


def test_other_commands_state_their_trust_and_its_limits(tmp_path):
    checked = analyze("replay", LONG)
    assert "Trust: 3 of 3 recorded triggers" in checked.stdout
    assert "Thin data" in checked.stderr
    unchecked = analyze("replay", steady(60).write(tmp_path), "--policy", "all-layers")
    assert "no recorded compaction here" in unchecked.stdout
    assert "No recording to check against: micro_cached" in unchecked.stderr
