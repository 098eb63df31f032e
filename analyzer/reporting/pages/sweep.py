"""The page of `analyze sweep`."""

from collections.abc import Iterator
from typing import Any

from analyzer.analysis.sweep import Row, Sweep, rows_frame
from analyzer.analysis.totals import is_unpriced
from analyzer.analysis.validation.trust import assess_contest
from analyzer.analysis.workload import Workload
from analyzer.reporting import text
from analyzer.reporting.page import Block, Chart, Page, Table
from analyzer.reporting.pages import common

SCREEN_ROWS, SCREEN_ROWS_OF_A_GROUP, GROUPS_SHOWN, GROUPS_CHARTED = 15, 5, 8, 3
RESULT_HEADERS = ("compac-\ntions", "break\nrate", "needed\nagain", "cost with\noverhead", "change")


def sweep_page(work: Workload, result: Sweep) -> Page:
    trust = assess_contest(work, result.contest)
    by_group: dict[str | None, list[Row]] = {base.group: [] for base in result.baselines}
    for row in result.rows:
        by_group[row.group].append(row)
    baselines = sorted(result.baselines, key=lambda base: -base.spend_usd)
    blocks: list[Block] = [
        _table(result, base, by_group[base.group], shown=number < GROUPS_SHOWN)
        for number, base in enumerate(baselines)
    ]
    if hidden := len(baselines[GROUPS_SHOWN:]):
        blocks.append(f"--json and --report have {text.plural(hidden, 'cheaper group')} too.")
    impossible = (
        f"Impossible, {text.plural(n, 'combination')}: {why}."
        for why, n in result.impossible.items()
    )
    blocks += ["\n".join([*impossible, *failure_notes(result)]), common.trust_lines(trust)]

    def data() -> dict[str, Any]:
        return {
            "policy": common.policy_json(work, result.baselines[0].policy),
            "today": result.today,
            "baselines": [
                {"group": base.group, "simulated": base.simulated} for base in result.baselines
            ],
            "rows": [row.as_json() for row in result.rows],
            "impossible": [
                {"reason": why, "combinations": n} for why, n in result.impossible.items()
            ],
            "left_out_of_ranking": result.left_out,
            **common.shared_json(work, trust),
        }

    def charts() -> Iterator[Chart]:
        from analyzer.reporting.charts import grids

        for number, base in enumerate(baselines[:GROUPS_CHARTED], 1):
            for chart in grids.sweep_charts(result, base, by_group[base.group]):
                yield chart._replace(name=f"{chart.name}-group{number}") if base.group else chart

    answer = _answer(work, result, baselines[0])
    return Page(
        "sweep",
        answer,
        blocks,
        data,
        lambda: {"rows": rows_frame(result.rows)},
        charts,
        trust.cautions,
    )


def _answer(work: Workload, result: Sweep, base: Row) -> str:
    lead = (
        f"On {common.scope(work)}"
        if base.group is None
        else f"For {base.group}, the costliest group"
    )
    best = result.best(base.group)
    if best is None and (keys := assumed_keys(result)):
        return f"{lead}, no row is best: they differ in what they assume ({keys}), not in a choice."
    if best is None or best.change is None:
        return (
            f"{lead}, no policy can be ranked: each one blocks or thrashes, or the baseline does."
        )
    if is_unpriced(base.simulated):
        return f"{lead}, no model has a price, so there is no cost to rank by. See --models."
    if best.change >= 0:
        return f"{lead}, nothing tried is cheaper than `{base.policy.label}` as it is."
    settings = ", ".join(f"{key}={text.setting(value)}" for key, value in best.settings.items())
    saving = f"{text.percent(-best.change)} ({text.dollars(-(best.change_usd or 0))})"
    return f"{lead}, {settings} is cheapest: {saving} less than `{base.policy.label}`."


def assumed_keys(result: Sweep) -> str:
    return ", ".join(dict.fromkeys(key for row in result.rows for key in row.assumes))


def result_cells(row: Row) -> list[str]:
    totals = row.simulated
    priced = row.status == "ok" and not is_unpriced(totals)
    return [
        text.count(totals["compactions"]),
        text.percent(totals["cache_break_rate"]),
        text.count(totals["needed_again"]),
        text.dollars(row.spend_usd if priced else None),
        text.change(row.change if priced else None) if row.status == "ok" else row.status,
    ]


def _table(result: Sweep, base: Row, rows: list[Row], shown: bool) -> Table:
    room = SCREEN_ROWS if base.group is None else SCREEN_ROWS_OF_A_GROUP
    title = "Simulated"
    if len(rows) > room:
        rows = sorted(
            rows, key=lambda row: (row.change is None, not row.rank, row.rank or row.change or 0)
        )
        title = "Simulated, cheapest first"
    cells = [["today", *map(text.setting, result.today.values()), *result_cells(base)[:-1], ""]]
    cells += [
        [
            "best" if row.rank == 1 and (row.change or 0) < 0 else "if" if row.assumes else "",
            *map(text.setting, row.settings.values()),
            *result_cells(row),
        ]
        for row in rows[: common.REPORT_ROWS]
    ]
    keys = (key.replace(".", ".\n") for key in result.axes)
    return Table(
        title if base.group is None else f"{text.inert(base.group)}: {title.lower()}",
        ("<", *keys, *RESULT_HEADERS),
        cells,
        screen_rows=room + 1 if shown else 0,
        omitted=len(rows) + 1 - len(cells),
    )


def failure_notes(result: Sweep) -> list[str]:
    notes = []
    if failing := [row for row in result.rows if row.status != "ok"]:
        threads = common.listed(
            dict.fromkeys(name for row in failing for name in row.failing_threads)
        )
        rows = text.plural(len(failing), "row")
        notes.append(f"Not ranked, for blocking or thrashing: {rows}, in {threads}.")
    if keys := assumed_keys(result):
        rows = text.plural(sum(bool(row.assumes) for row in result.rows), "row")
        notes.append(
            f"Not ranked, for resting on another assumption than the baseline: {rows}, in {keys}."
        )
    if result.left_out:
        threads = common.listed(result.left_out)
        notes.append(f"Left out of every change, since the baseline fails there: {threads}.")
    return [text.inert(note) for note in notes]
