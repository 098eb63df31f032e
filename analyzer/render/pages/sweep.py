"""The page of `analyze sweep`."""

from collections.abc import Iterator
from typing import Any

from analyzer.experiment.totals import is_unpriced
from analyzer.experiment.workload import Workload
from analyzer.model.policy import full_key
from analyzer.questions.sweep import Row, Sweep, rows_frame
from analyzer.questions.validation.trust import assess_contest
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page, Table
from analyzer.render.pages import common

SCREEN_ROWS, GROUPS_IN_FULL, GROUPS_CHARTED = 15, 8, 3
BUFFER = "auto.buffer_tokens"
RESULT_HEADERS = ("compac-\ntions", "break\nrate", "needed\nagain", "cost with\noverhead", "change")


def sweep_page(work: Workload, result: Sweep) -> Page:
    trust = assess_contest(work, result.contest)
    by_group: dict[str | None, list[Row]] = {base.group: [] for base in result.baselines}
    for row in result.rows:
        by_group[row.group].append(row)
    baselines = sorted(result.baselines, key=lambda base: -base.spend_usd)
    base, *rows = result.total or [*baselines, *result.rows]
    blocks: list[Block] = [_groups_table(result, baselines, by_group)] if result.total else []
    blocks.append(_table(result, base, rows))
    if result.total:
        blocks += [
            _table(result, each, by_group[each.group]) for each in baselines[:GROUPS_IN_FULL]
        ]
    impossible = (
        f"Impossible, {text.plural(n, 'combination')}: {why}."
        for why, n in result.impossible.items()
    )
    notes = [*_about_the_buffer(result, rows), *impossible, *failure_notes(result)]
    blocks += ["\n".join(notes), common.trust_lines(trust)]

    def data() -> dict[str, Any]:
        return {
            "policy": common.policy_json(work, result.baselines[0].policy),
            "today": result.today,
            "baselines": [
                {"group": base.group, "simulated": base.simulated} for base in result.baselines
            ],
            "rows": [row.as_json() for row in result.rows],
            "total": {"baseline": base.simulated, "rows": [row.as_json() for row in rows]}
            if result.total
            else None,
            "impossible": [
                {"reason": why, "combinations": n} for why, n in result.impossible.items()
            ],
            "left_out_of_ranking": result.left_out,
            **common.shared_json(work, trust),
        }

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import grids

        yield from grids.sweep_charts(result, base, rows)
        for number, own in enumerate(baselines[:GROUPS_CHARTED] if result.total else [], 1):
            for chart in grids.sweep_charts(result, own, by_group[own.group]):
                yield chart._replace(name=f"{chart.name}-group{number}")

    answer = _answer(work, result, base)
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
    lead, best = f"On {common.scope(work)}", result.best(None)
    if best is None and (keys := assumed_keys(result)):
        return f"{lead}, no row is best: they differ in what they assume ({keys}), not in a choice."
    if best is None or best.change is None:
        return (
            f"{lead}, no policy can be ranked: each one blocks or thrashes, or the baseline does."
        )
    if is_unpriced(base.simulated):
        return f"{lead}, {common.NO_PRICE}"
    if best.change >= 0:
        return f"{lead}, nothing tried is cheaper than `{base.policy.label}` as it is."
    return f"{lead}, {_cheapest(best)} than `{base.policy.label}`."


def _cheapest(row: Row) -> str:
    settings = ", ".join(f"{key}={text.setting(value)}" for key, value in row.settings.items())
    saving = f"{text.percent(-(row.change or 0))} ({text.dollars(-(row.change_usd or 0))})"
    return f"{settings} is cheapest: {saving} less"


def _about_the_buffer(result: Sweep, rows: list[Row]) -> Iterator[str]:
    known = result.baselines[0].policy.known
    for key in (key for key in result.axes if full_key(key, known) == BUFFER):
        usual = (row for row in rows if row.rank and row.settings[key] == result.today[key])
        best = min(usual, key=lambda row: row.rank or 0, default=None)
        saves = best and best.rank != 1 and (best.change or 0) < 0
        rest = f" With today's buffer, {_cheapest(best)}." if best and saves else ""
        yield f"The buffer is for agent builders: Claude Code's users cannot set it.{rest}"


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


def _groups_table(
    result: Sweep, baselines: list[Row], by_group: dict[str | None, list[Row]]
) -> Table:
    """What each group would choose, and how it fares under the choice of all."""
    common_choice = result.best(None)

    def cells(name: str, base: Row, rows: list[Row]) -> list[str]:
        best = next((row for row in rows if row.rank == 1), None)
        if best is None or is_unpriced(base.simulated):
            return [name, *["-"] * (len(result.axes) + 3)]
        shared = next(
            (row for row in rows if common_choice and row.settings == common_choice.settings), None
        )
        return [
            name,
            text.dollars(base.spend_usd),
            *map(text.setting, best.settings.values()),
            text.change(best.change),
            result_cells(shared)[-1] if shared else "-",
        ]

    rows = [
        cells(each.group or "", each, by_group[each.group])
        for each in baselines[: common.REPORT_ROWS]
    ]
    total = cells("total", result.total[0], result.total[1:])
    headers = ("<group", "cost\ntoday", *_key_headers(result), "change", "with the\ntotal's")
    return Table(
        "Simulated: the cheapest settings for all, and for each group",
        headers,
        [total, *rows],
        screen_rows=SCREEN_ROWS + 1,
        omitted=len(baselines) - len(rows),
    )


def _key_headers(result: Sweep) -> list[str]:
    return [key.replace(".", ".\n") for key in result.axes]


def _table(result: Sweep, base: Row, rows: list[Row]) -> Table:
    title = "Simulated"
    if len(rows) > SCREEN_ROWS:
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
    lost = any(row.simulated["needed_again"] for row in rows)
    return Table(
        title if base.group is None else f"{text.inert(base.group)}: {title.lower()}",
        ("<", *_key_headers(result), *RESULT_HEADERS),
        cells,
        common.NEEDED_AGAIN * lost,
        screen_rows=0 if result.total else SCREEN_ROWS + 1,
        omitted=len(rows) + 1 - len(cells),
        charts=() if result.total else ("by-", "map-"),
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
