"""Policies that differ only in thresholds share the replays in which they would act alike."""

import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzer.engine import loop, thresholds
from analyzer.engine.state import Threshold
from analyzer.model.policy import load_policy
from analyzer.model.settings import SETTINGS
from analyzer.running import rulebook
from analyzer.running.compiled import run_compiled
from analyzer.running.job import interpret
from tests.support import workload
from tests.synthetic.builder import Session
from tests.synthetic.chance import VALUES, chances, random_policy, random_session

OTHER_KEYS = [key for key in SETTINGS if not key.startswith("model.")]


def relatives(policy, chance):
    """Thresholds near to each other and far apart, and now and then another setting too."""
    for _ in range(25):
        key = chance.choice(OTHER_KEYS)
        yield policy.changed(
            {
                "window.tokens": chance.choice((70_000, 90_000, 150_000))
                + chance.randrange(4) * 700,
                "window.subagent_tokens": chance.choice(("none", 60_000)),
                "auto.buffer_tokens": chance.choice((0, 13_000, 13_500)),
                "auto.percent": chance.choice((100, 100, 70)),
                "auto.trigger_tokens": chance.choice(("none", "none", 45_000)),
                **({key: chance.choice(VALUES[key])} if chance.random() < 0.2 else {}),
            }
        )


def each_apart(rules):
    return np.arange(len(rules)), np.full(len(rules), len(rules))


@settings(max_examples=6)
@given(chances)
def test_each_policy_gets_what_it_would_get_alone(chance):
    work = workload(*(random_session(chance, f"s{n}") for n in (1, 2, 3)), engine="compiled")
    drawn = [load_policy("all-layers"), *(random_policy(chance) for _ in range(8))]
    policies = [each for policy in drawn for each in relatives(policy, chance)]
    job = work.job(policies, np.arange(work.trace.threads.height) // 2)
    together = run_compiled(job)
    with patch.object(rulebook.Rulebook, "_alike", each_apart):
        alone = run_compiled(job)
    for shared, own in zip(together[:3], alone[:3], strict=True):
        assert np.array_equal(shared, own)


def test_a_thread_is_replayed_once_for_all_the_windows_that_it_never_reaches(monkeypatch):
    work = workload(Session("s").human().reads(20, 3_000).reply())
    windows = [{"window": each} for each in ("150k", "80k", "160k", "170k")]
    job = work.job([load_policy("claude-code").changed(each) for each in windows])
    replayed, begin = [], loop._begin
    monkeypatch.setattr(loop, "_begin", lambda run: (replayed.append(run.rules.number), begin(run)))
    assert (interpret(job).totals["compactions"][:, 0] > 0).tolist() == [False, True, False, False]
    assert replayed == [0, 1]


@given(st.integers(-30, 30), st.integers(-30, 30), st.integers(0, 100))
def test_the_range_is_exactly_the_thresholds_that_give_the_same_answer(tokens, placed_at, percent):
    threshold = Threshold(placed_at, -thresholds.UNBOUNDED, thresholds.UNBOUNDED)
    answer = thresholds.reaches_share(tokens, threshold, percent)
    for other in range(-60, 60):
        in_range = threshold.lowest <= other <= threshold.highest
        assert in_range == (answer == (tokens >= other * percent // 100))


def test_no_other_module_of_the_engine_reads_a_threshold_or_what_sets_one():
    for path in Path(loop.__file__).parent.rglob("*.py"):
        # A layer has its own section as `rules`.
        settings = [
            each.replace(f"{path.stem}.", "rules.") for each in thresholds.THRESHOLD_SETTINGS
        ]
        names = [*settings, *thresholds.THRESHOLD_SETTINGS, ".placed_at"]
        found = re.findall("|".join(rf"{re.escape(name)}\b" for name in names), path.read_text())
        assert path.stem == "thresholds" or not found, path
