"""A layer that does nothing gets its own reason, and not auto's."""

from pathlib import Path

import pytest

from analyzer.model.policy import load_policy
from analyzer.model.user_layer import declare
from analyzer.questions.inaction import reasons_for_inaction
from tests.support import analyze, simulation, steady, workload
from tests.synthetic.builder import Session


def test_a_log_with_no_tool_results_is_told_so():
    path = Session().human().reply().human().reply().write(Path())
    shown = analyze("replay", path, "--policy", "masking").stdout
    assert "micro_time did nothing: the log has no tool results" in shown
    assert "auto is off" not in shown


@pytest.mark.parametrize(
    ("layer", "settings", "reason"),
    [
        ("micro_time", {}, "the longest pause is 0 min"),
        ("micro_time", {"micro_time.gap_minutes": 0}, "no result was old enough"),
        ("micro_time", {"micro.tools": "Grep"}, "no result is from a tool in micro.tools"),
        ("micro_cached", {}, "no thread has more than 3 results"),
        ("api_tools", {}, "the context reached 26,"),
        ("result_cap", {}, "the largest result has 1,900 tokens"),
        ("truncate", {}, "above the effective window"),
    ],
)
def test_each_reason(layer, settings, reason):
    work = workload(steady(3))
    run = simulation(work, load_policy("none").changed({f"{layer}.enabled": True, **settings}))
    assert reason in reasons_for_inaction(work, run)[layer]


def test_only_a_layer_that_did_nothing_is_listed():
    def lazy(context):
        pass

    work = workload(steady(15))
    run = simulation(work, load_policy("masking", declare([lazy])))
    assert list(reasons_for_inaction(work, run)) == ["lazy"]
