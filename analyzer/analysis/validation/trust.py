"""How far a run's figures can be trusted, in a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from analyzer.analysis.ranking import Contest
from analyzer.analysis.replay import Simulation
from analyzer.analysis.totals import recorded_requests
from analyzer.analysis.validation.aftermath import check_aftermath
from analyzer.analysis.validation.report import score
from analyzer.analysis.validation.triggers import SETS_THE_TRIGGER, check_triggers
from analyzer.analysis.workload import Workload
from analyzer.policy.inference import trigger_lines
from analyzer.policy.policy import Policy, load_policy
from analyzer.policy.settings import DEFAULTS
from analyzer.trace import codes

ENOUGH_COMPACTIONS = 5
# The triggers at which public recordings compacted, widened by how far the sizes plausibly carry.
CHECKED_TRIGGERS = (150_000, 170_000)
TRIGGER_REACH = 0.25
_NEVER_RECORDED = (
    "snip",
    "micro_time",
    "micro_cached",
    "api_tools",
    "api_thinking",
    "collapse",
    "memory",
    "truncate",
    "result_cap",
    "idle",
    "reactive",
)


@dataclass(frozen=True)
class Trust:
    statement: str
    cautions: list[str]
    compactions_checked: int
    triggers_exact: float | None
    cost_median_error: float | None


def assess_simulation(work: Workload, run: Simulation, recorded: pl.DataFrame) -> Trust:
    events = run.events
    fired = [codes.LAYERS[layer] for layer in events["layer"].unique()]
    triggers = events.filter(pl.col("layer") == codes.AUTO, pl.col("threshold") > 0)["threshold"]
    return assess(work, fired, triggers.unique().to_list(), [run.policy], recorded)


def assess_contest(work: Workload, contest: Contest) -> Trust:
    policies, fired = contest.policies, contest.tallies["fired"] > 0
    chosen = [
        policy.values
        for policy, compacted in zip(policies, fired[:, codes.AUTO], strict=True)
        if compacted and any(key.startswith(SETS_THE_TRIGGER) for key in policy.values)
    ]
    # Each policy's trigger is taken at the largest request.
    steps = work.trace.steps.select("role", "model_window", "model_reserve", "prompt")
    largest = steps.top_k(1, by="prompt")[[0] * len(chosen)].with_row_index("thread")
    triggers = trigger_lines(largest, chosen)["usual"].to_list() if chosen else []
    layers = [layer for layer, acted in zip(codes.LAYERS, fired.sum(axis=0), strict=True) if acted]
    return assess(work, layers, triggers, policies)


def assess(
    work: Workload,
    fired: Sequence[str],
    triggers: Sequence[int],
    policies: Sequence[Policy],
    recorded: pl.DataFrame | None = None,
) -> Trust:
    """`fired` are the layers that acted in the run, and `triggers` the lines at which auto did."""
    inferred = load_policy("inferred")
    points = score("triggers", check_triggers(work, inferred))
    sizes: dict[str, Any] = {"compactions": 0, "cost_median_error": None}
    if work.compacted_threads:
        recorded = recorded_requests(work) if recorded is None else recorded
        sizes = score("after_compaction", check_aftermath(work, inferred, recorded))
    checked, error = sizes["compactions"] or 0, sizes["cost_median_error"]
    parts = []
    if points["recorded"]:
        parts.append(
            f"{points['exact']} of {points['recorded']} recorded triggers predicted exactly"
        )
    if error is not None:
        parts.append(f"median cost error {error:.0%}")
    statement = ", ".join(parts) or "no recorded compaction here to check predictions against"

    cautions = []
    if checked < ENOUGH_COMPACTIONS and (fired or checked):
        cautions.append(
            f"Thin data: {checked} recorded compaction(s), so sizes lean on shipped defaults."
        )
    if unchecked := _unchecked(work, fired, triggers, policies):
        cautions.append(f"No recording to check against: {', '.join(unchecked)}.")
    return Trust(f"{statement}.", cautions, checked, points["exact_rate"], error)


def _unchecked(
    work: Workload, fired: Sequence[str], triggers: Sequence[int], policies: Sequence[Policy]
) -> list[str]:
    unchecked = [layer for layer in _NEVER_RECORDED if layer in fired]
    seen = work.trace.steps.filter(pl.col("recorded_compactions") > 0)["least_count"].to_list()
    low = min([*seen, CHECKED_TRIGGERS[0]]) * (1 - TRIGGER_REACH)
    high = max([*seen, CHECKED_TRIGGERS[1]]) * (1 + TRIGGER_REACH)
    if any(line < low for line in triggers):
        unchecked.append(f"triggers under {low / 1000:.0f}K")
    if any(line > high for line in triggers):
        unchecked.append(f"triggers over {high / 1000:.0f}K")
    if any(policy["summary.failure_rate"] for policy in policies):
        unchecked.append("failed compactions")
    if any(policy["summary.model"] != DEFAULTS["summary.model"] for policy in policies):
        unchecked.append("summaries by another model")
    return unchecked
