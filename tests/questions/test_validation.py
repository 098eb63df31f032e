from pathlib import Path

import pytest

from analyzer.engine import cache, compaction, growth
from analyzer.engine.layers import auto
from tests.support import LONG, analyze, analyze_json, steady
from tests.synthetic.builder import Session


def test_the_policy_in_force_scores_well():
    found = analyze_json("validate", LONG)
    assert (found["triggers"]["exact"], found["triggers"]["spurious"]) == (3, 0)
    assert found["after_compaction"]["cost_median_error"] < 0.05
    assert found["cache_reads"]["token_error"] < found["cache_reads"]["trivial_token_error"]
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
    assert wrong["cache_reads"]["token_error"] > right["cache_reads"]["token_error"]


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
    assert (
        "triggers under"
        in analyze("sweep", LONG, "--vary", "window=100k,200k", "--warnings").stderr
    )
    assert (
        "triggers under"
        not in analyze("sweep", LONG, "--vary", "window=190k,200k", "--warnings").stderr
    )


def test_other_commands_state_their_trust_and_its_limits(tmp_path):
    checked = analyze("replay", LONG)
    assert "Trust: 3 of 3 recorded triggers" in checked.stdout
    assert "Thin data" in checked.stderr
    unchecked = analyze(
        "replay", steady(60).write(tmp_path), "--policy", "all-layers", "--warnings"
    )
    assert "no recorded compaction here" in unchecked.stdout
    assert "No recording to check against: micro_cached" in unchecked.stderr


@pytest.mark.parametrize(
    ("module", "name", "broken", "check", "score", "worse"),
    [
        (auto, "due", lambda *_: False, "triggers", "exact", lambda n: n == 0),
        (auto, "apply", lambda *_: None, "triggers", "near", lambda n: n == 0),
        (growth, "_undercount", lambda *_: 9_000, "triggers", "late", lambda n: n == 3),
        (cache, "readable", lambda *_: 0, "cache_reads", "exact_rate", lambda rate: rate < 0.1),
        (cache, "lapsed", lambda *_: False, "cache_expiries", "agreement_rate", lambda r: r == 0),
        (cache, "lapsed", lambda *_: True, "cache_expiries", "agreement_rate", lambda r: r < 0.1),
        (cache, "readable", lambda *_: 0, "after_compaction", "cost_median_error", lambda e: e > 1),
        (
            compaction,
            "_prefix",
            lambda *_: 90_000,
            "after_compaction",
            "prompt_median_error",
            lambda e: e > 0.3,
        ),
        (
            compaction,
            "expect_rereading",
            lambda *_: None,
            "rereading",
            "predicted_mean",
            lambda n: n == 0,
        ),
    ],
)
def test_each_figure_falls_when_the_engine_is_broken(
    monkeypatch, module, name, broken, check, score, worse
):
    def figure():
        return analyze_json("validate", LONG, "--engine", "interpreted", *stated)[check][score]

    stated = ("--window", "200k")  # or a broken count would move the learned trigger with it
    assert not worse(figure())
    monkeypatch.setattr(module, name, broken)
    assert worse(figure())


def test_firing_late_is_counted_with_how_late():
    session = Session().human().reads(74).compact().reads(9).reply()
    found = analyze_json("validate", session.write(Path()), "--buffer", "8k")["triggers"]
    assert (found["exact"], found["late"], found["spurious"]) == (0, 1, 1)
    assert found["cases"][0]["requests_late"] == 2


def test_validate_says_what_its_cost_error_leaves_out():
    shown = " ".join(analyze("validate", LONG).stdout.split())
    assert "says nothing of re-reading" in shown
    assert "mean error for one compaction" in shown
    assert "cache expiries both predicted and recorded 100.0%" in shown


def test_a_trust_line_speaks_only_for_what_it_was_measured_on():
    checked = Session().human().reads(74).compact().reply().write(Path())
    other = steady(60, name="s2", model="claude-opus-5-6", version="2.1.358").write(Path())
    found = analyze_json("replay", checked, other, "--window", "120k")["trust"]
    assert found["statement"].endswith(
        "only on claude-sonnet-4-6; client 2.1.160; triggers of 168K."
    )
    assert "claude-opus-5-6, client 2.1.358, triggers under 168K" in found["cautions"][-1]
