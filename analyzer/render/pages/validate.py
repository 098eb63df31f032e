"""The page of `analyze validate`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from analyzer.experiment.breaks import by_cause
from analyzer.experiment.workload import Workload
from analyzer.questions.validation.report import SCORES, Validation
from analyzer.questions.validation.triggers import NEAR_TOKENS
from analyzer.questions.validation.trust import ENOUGH_COMPACTIONS
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page, Table
from analyzer.render.pages import common

SPLITS = ("model", "version")


def validate_page(work: Workload, result: Validation) -> Page:
    scores = {check: result.score(check) for check in SCORES}
    causes = by_cause(result.breaks)
    blocks: list[Block] = [
        _summary_table(scores),
        *(_split_table(result, column) for column in SPLITS),
        _in_force_table(result.in_force),
        common.causes_table(
            "Recorded cache breaks, costliest cause first", causes, note=_rates(result)
        ),
        common.calibration_table(work),
        _client_totals(result),
    ]
    checked = scores["after_compaction"]["compactions"]
    thin = (
        f"Thin data: {checked} recorded compaction(s) say little about accuracy. Add more sessions."
    )

    def data() -> dict[str, Any]:
        checks = {
            check: {
                **scores[check],
                **{f"by_{column}": result.scores_by(check, column) for column in SPLITS},
                **({} if check == "cache_reads" else {"cases": result.cases[check].drop("step")}),
            }
            for check in SCORES
        }
        return {
            "policy": common.policy_json(work, result.policy),
            **checks,
            "trigger_in_force": result.in_force,
            "cache_breaks": {**result.break_summary, "by_cause": causes},
            "client_totals": result.client_totals,
            "calibration": work.calibration,
        }

    def frames() -> dict[str, pl.DataFrame]:
        cases = {
            check.replace("_", "-"): found.drop("step") for check, found in result.cases.items()
        }
        return {
            **cases,
            "trigger-in-force": result.in_force,
            "cache-breaks": result.breaks.drop("step"),
        }

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import accuracy, bars

        yield from accuracy.accuracy_charts(result)
        yield from bars.break_causes({"recorded": causes})

    cautions = [thin] if checked < ENOUGH_COMPACTIONS else []
    return Page("validate", _answer(work, result, scores), blocks, data, frames, charts, cautions)


def _answer(work: Workload, result: Validation, scores: dict[str, dict[str, Any]]) -> str:
    points, after = scores["triggers"], scores["after_compaction"]
    parts = []
    if points["recorded"]:
        parts.append(
            f"{points['exact']} of {points['recorded']} auto-compactions on the exact request"
        )
    if points["spurious"]:
        parts.append(f"{points['spurious']} on another request or where none happened")
    if after["cost_median_error"] is not None:
        parts.append(
            f"the cost after one with a median error of {text.percent(after['cost_median_error'])}"
        )
    if not parts:
        return f"There is no compaction to predict in {common.scope(work)}."
    return f"On {common.scope(work)}, `{result.policy.label}` predicts {'; '.join(parts)}."


def _summary_table(scores: dict[str, dict[str, Any]]) -> Table:
    points, after, again, reads = (scores[check] for check in SCORES)
    spread = f" +/- {text.tokens(again['standard_error'])}" if again["standard_error"] else ""
    fired, sized, reread = points["recorded"], after["compactions"], again["compactions"]
    exact, near, spurious = (
        text.percent(points[f"{name}_rate"]) for name in ("exact", "near", "spurious")
    )
    prompt, cost = (text.percent(after[f"{name}_median_error"]) for name in ("prompt", "cost"))
    ours, trivial = (text.percent(reads[name]) for name in ("exact_rate", "trivial_exact_rate"))
    sections = (
        (fired, "auto-compactions on the exact request", exact),
        (fired, "  predicted early, and late", f"{points['early']} and {points['late']}"),
        (fired, f"  within {NEAR_TOKENS:,} tokens of the line", near),
        (points["predicted"], "  predicted ones that are early, late or spurious", spurious),
        (sized, "first prompt after one, median error", prompt),
        (sized, "  prompt cost from there on, median error", cost),
        (sized, "  the same, error of the total", text.change(after["cost_total_error"])),
        (reread, "re-reading, predicted mean tokens", text.tokens(again["predicted_mean"])),
        (reread, "  recorded mean", text.tokens(again["recorded_mean"]) + spread),
        (reread, "  mean error for one compaction", text.tokens(again["mean_error_tokens"])),
        (reads["requests"], "cache reads predicted exactly", ours),
        (reads["requests"], "  by the trivial rule, last read + last write", trivial),
    )
    rows = [[label, figure, text.count(cases)] for cases, label, figure in sections if cases]
    return Table(
        "", ("<Predicted against recorded", "result", "cases"), rows, _rereading_note(again)
    )


def _rereading_note(again: dict[str, Any]) -> str:
    if not again["compactions"]:
        return ""
    note = "The cost error says nothing of re-reading: the recorded growth is used on both sides."
    if again["mean_error_tokens"] > again["recorded_mean"]:
        note += " For one compaction, the re-reading estimate's error exceeds its mean."
    return note


def _split_table(result: Validation, column: str) -> Table:
    points, after, reads = (
        {row[column]: row for row in result.scores_by(check, column).to_dicts()}
        for check in ("triggers", "after_compaction", "cache_reads")
    )

    def weight(name: str) -> tuple[int, int, str]:
        return (
            -after.get(name, {}).get("compactions", 0),
            -reads.get(name, {}).get("requests", 0),
            name,
        )

    rows = [
        [
            name or "unknown",
            f"{points[name]['exact']}/{points[name]['recorded']}" if name in points else "-",
            *(
                text.percent(after.get(name, {}).get(key))
                for key in ("prompt_median_error", "cost_median_error")
            ),
            *(
                text.percent(reads.get(name, {}).get(key))
                for key in ("exact_rate", "trivial_exact_rate")
            ),
        ]
        for name in sorted({*points, *after, *reads}, key=weight)
    ]
    headers = (
        f"<by {column}",
        "exact\ntriggers",
        "prompt\nerror",
        "cost\nerror",
        "exact\nreads",
        "trivial\nrule",
    )
    return Table(
        "",
        headers,
        rows,
        screen_rows=6,
        charts=["after-compaction", "triggers", "rereading", "cache-reads"],
    )


def _in_force_table(found: pl.DataFrame) -> Table:
    """Consecutive compactions at the same trigger make one row."""
    periods = found.group_by(pl.col("trigger").rle_id().alias("period"), maintain_order=True).agg(
        pl.first("trigger", "window", "is_default"),
        first=pl.min("time"),
        last=pl.max("time"),
        seen=pl.len(),
    )

    def day(time: Any) -> str:
        return time.strftime("%Y-%m-%d") if time else "-"

    columns = [
        ("<from", "first", day),
        ("<to", "last", day),
        ("compactions", "seen", text.count),
        ("trigger", "trigger", text.count),
        ("window", "window", text.tokens),
        ("<", "is_default", lambda usual: "client's default" if usual else "not the default"),
    ]
    title = "The trigger really in force, newest first (estimated from recorded compactions)"
    return common.table_of(
        title, periods.reverse(), columns, screen_rows=6, charts=["trigger-in-force"]
    )


def _rates(result: Validation) -> str:
    found = result.break_summary
    every, unexpected = (text.percent(found[name]) for name in ("rate", "unexpected_rate"))
    named, weak = (text.percent(found[f"{name}_share"], 0) for name in ("named", "circumstantial"))
    return (
        f"Break rate {every}, or {unexpected} without the expected ones. {named} of rewritten "
        f'tokens have a named cause; for {weak} ("after ...") the evidence is circumstantial.'
    )


def _client_totals(result: Validation) -> str:
    if not (totals := result.client_totals):
        return ""
    theirs, ours = (text.dollars(totals[name]) for name in ("client_usd", "analyze_usd"))
    return (
        f"In {text.plural(totals['sessions'], 'session')} the client recorded its own cost, "
        f"{theirs}; cost plus estimated overhead here is {ours}."
    )
