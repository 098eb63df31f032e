"""The page of `analyze tune`."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from analyzer.analysis.tuning.advice import CHANGE, KEEP_SETTINGS, LEAST_SESSIONS, Tuning
from analyzer.analysis.validation.trust import assess
from analyzer.analysis.workload import Workload
from analyzer.policy.policy import Policy
from analyzer.reporting import text
from analyzer.reporting.page import Block, Chart, Code, Page, Table
from analyzer.reporting.pages import common

Summary = dict[str, Any]


def tune_page(work: Workload, policy: Policy, result: Tuning) -> Page:
    found = result.summary
    advises = found["verdict"] == CHANGE
    triggers = [row["trigger"] for row in found["windows"] if row["trigger"]]
    idles = ["idle"] if found["settings"].get("idleCompaction") else []
    trust = assess(work, ["auto", *idles], triggers if advises else [], result.policies)
    blocks: list[Block] = []
    if advises:
        blocks += [Code(json.dumps(found["settings"], indent=2)), _terms(found)]
    blocks += [
        _windows_table(found, advises),
        _checks_table(found) if advises else "",
        _headroom(found),
        common.trust_lines(trust),
    ]

    def data() -> dict[str, Any]:
        policy_json = common.policy_json(work, policy)
        return {
            "policy": policy_json,
            **found,
            "curves": result.curves,
            **common.shared_json(work, trust),
        }

    def frames() -> dict[str, pl.DataFrame]:
        tables = {
            "windows": result.curves,
            "sensitivity": found["sensitivity"],
            "upper-bounds": found["upper_bounds"],
        }
        return {
            name: pl.DataFrame(rows, infer_schema_length=None)
            for name, rows in tables.items()
            if rows
        }

    def charts() -> Iterator[Chart]:
        from analyzer.reporting.charts import windows

        yield from windows.window_curves(result)

    return Page("tune", _answer(found), blocks, data, frames, charts, trust.cautions)


def _answer(found: Summary) -> str:
    saving, sessions = found["saving"], text.plural(found["sessions"], "session")
    low, high = (text.percent(end, 0) for end in saving["interval"]["share"])
    amount = f"{text.percent(saving['share'], 0)} ({text.dollars(saving['usd'])})"
    if found["verdict"] == CHANGE:
        return (
            f"These lines in settings.json would have saved {amount} on {sessions} "
            f"(simulated; 90% interval {low} to {high})."
        )
    if found["verdict"] == KEEP_SETTINGS:
        if not found["best_found"]:
            return f"Keep what you have: on {sessions}, no setting is clearly cheaper (simulated)."
        return (
            f"Keep what you have: on {sessions}, the best change saves {amount}, "
            f"with a 90% interval of {low} to {high} (simulated)."
        )
    return (
        f"Too little data: {sessions}, and advice needs {LEAST_SESSIONS}. "
        "Name a whole folder, or no path at all."
    )


def _terms(found: Summary) -> str:
    def more(number: float, noun: str) -> str:
        return f"{text.count(abs(number))} {'fewer' if number < 0 else 'more'} {noun}"

    lines = [
        f"The price: {more(found['extra_compactions'], 'compactions')}, "
        f"{more(found['extra_wait_minutes'], 'minutes')} of waiting, and "
        f"{more(found['extra_needed_again'], 'tool calls')} on files that had been dropped "
        "(needed again)."
    ]
    if window := found["subagent_window"]:
        lines.append(f"Also put `autoCompactWindow: {window}` in each subagent's definition.")
    if "idleCompaction" in found["settings"]:
        lines.append("Idle compaction needs Claude Code 2.1.299 or later.")
    lines.append("Nothing has been edited.")
    return " ".join(lines)


def _windows_table(found: Summary, advises: bool) -> Table:
    rows = [
        [
            row["model"],
            text.count(row["sessions"]),
            text.tokens(row["window"]) if advises and row["window"] else "as it is",
            text.tokens(row["trigger"]) if advises else "-",
            text.tokens(row["cheapest_window"]),
            " to ".join(map(text.tokens, row["near_best"] or [None])),
        ]
        for row in found["windows"]
        if row["sessions"]
    ]
    headers = (
        "<model",
        "large\nsessions",
        "advised\nwindow",
        "fires at",
        "cheapest\nwindow",
        "within 2%\nof the best",
    )
    return Table(
        "",
        headers,
        rows,
        "Within 2% of the best, the window with the fewest compactions is advised.",
    )


def _checks_table(found: Summary) -> Table:
    def cells(label: str, check: Summary) -> list[str]:
        return [label, text.percent(check["share"]), "yes" if check["holds"] else "NO"]

    holdout = found["holdout"]
    earlier, later = holdout["earlier_sessions"], holdout["later_sessions"]
    rows = [cells(f"chosen on the first {earlier} sessions, tried on the last {later}", holdout)]
    rows += [
        cells(f"{check['what']} {'halved' if check['factor'] < 1 else 'doubled'}", check)
        for check in found["sensitivity"]
    ]
    return Table("", ("<Does it hold? (simulated)", "saving", "holds"), rows)


def _headroom(found: Summary) -> str:
    floor = found["floor"]
    bounds = "; ".join(
        f"{bound['what']}, {text.percent(bound['share'])}" for bound in found["upper_bounds"]
    )
    return (
        f"The floor: full summaries placed with perfect hindsight would cost "
        f"{text.dollars(floor['cost_usd'])}, {text.percent(floor['share'], 0)} less than today.\n"
        f"Upper bounds on further savings: {bounds}."
    )
