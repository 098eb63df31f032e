"""The page of `analyze sweep`."""

from collections.abc import Iterator, Sequence

from analyzer.model.policy import full_key
from analyzer.render import text
from analyzer.render.page import Block, Chart, Column, Page, Table, words
from analyzer.render.pages import common
from analyzer.results.common import Answer, Totals
from analyzer.results.sweep import Standing, Sweep, SweepGroup, SweepRow, best_of, sweep_frame

SCREEN_ROWS, GROUPS_IN_FULL, GROUPS_CHARTED = 15, 8, 3
BUFFER = "auto.buffer_tokens"
RESULT_COLUMNS = (
    Column("compac-\ntions", text.count),
    Column("break\nrate", text.percent),
    Column("needed\nagain", text.count),
    Column("cost with\noverhead", text.dollars),
    Column("change", text.change),
)


def sweep_page(answer: Answer[Sweep]) -> Page:
    result = answer.result
    whole, groups = result.whole(), result.groups()
    blocks: list[Block] = [_groups_table(result, whole, groups)] if groups else []
    blocks += [_table(result, each) for each in (whole, *groups[:GROUPS_IN_FULL])]
    impossible = (
        f"Impossible, {text.plural(each.combinations, 'combination')}: {each.reason}."
        for each in result.impossible
    )
    notes = [
        *_about_the_buffer(result, whole.rows),
        *impossible,
        *[common.SUBSCRIPTION_UNITS] * (result.plan != "api"),
        *failure_notes(result.rows, result.left_out_of_ranking),
    ]
    blocks += ["\n".join(notes), common.trust_lines(result.trust)]

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts.grids import sweep_charts

        yield from sweep_charts(result, whole)
        for number, group in enumerate(groups[:GROUPS_CHARTED], 1):
            for chart in sweep_charts(result, group):
                yield chart._replace(name=f"{chart.name}-group{number}")

    return Page(
        "sweep",
        _answer(answer, whole),
        blocks,
        lambda: {"rows": sweep_frame(result.rows)},
        charts,
        result.trust.cautions,
    )


def _answer(answer: Answer[Sweep], whole: SweepGroup) -> str:
    lead, best = f"On {common.scope(answer.inputs)}", best_of(whole.rows)
    baseline = answer.result.exhibits.baseline.label
    if best is None and (keys := _assumed_keys(whole.rows)):
        return f"{lead}, no row is best: they differ in what they assume ({keys}), not in a choice."
    if best is None or best.change is None:
        return (
            f"{lead}, no policy can be ranked: each one blocks or thrashes, or the baseline does."
        )
    if whole.baseline.is_unpriced:
        return f"{lead}, {common.NO_PRICE}"
    if best.change >= 0:
        return f"{lead}, nothing tried is cheaper than `{baseline}` as it is."
    return f"{lead}, {_cheapest(best)} than `{baseline}`."


def _cheapest(row: SweepRow) -> str:
    settings = ", ".join(f"{key}={text.setting(value)}" for key, value in row.settings.items())
    saving = f"{text.percent(-(row.change or 0))} ({text.dollars(-(row.change_usd or 0))})"
    return f"{settings} is cheapest: {saving} less"


def _about_the_buffer(result: Sweep, rows: list[SweepRow]) -> Iterator[str]:
    known = result.exhibits.baseline.known
    for key in (key for key in result.today if full_key(key, known) == BUFFER):
        usual = (row for row in rows if row.rank and row.settings[key] == result.today[key])
        best = min(usual, key=lambda row: row.rank or 0, default=None)
        saves = best and best.rank != 1 and (best.change or 0) < 0
        rest = f" With today's buffer, {_cheapest(best)}." if best and saves else ""
        yield f"The buffer is for agent builders: Claude Code's users cannot set it.{rest}"


def _assumed_keys(rows: Sequence[Standing]) -> str:
    return ", ".join(dict.fromkeys(key for row in rows for key in row.assumes))


def _totals_cells(totals: Totals, completes: bool = True) -> tuple[object, ...]:
    cost = totals.spend_usd if completes and not totals.is_unpriced else None
    return totals.compactions, totals.cache_break_rate, totals.needed_again, cost


def result_cells(row: Standing) -> tuple[object, ...]:
    change = None if row.simulated.is_unpriced else row.change
    completes = row.status == "ok"
    return *_totals_cells(row.simulated, completes), change if completes else row.status


def _groups_table(result: Sweep, whole: SweepGroup, groups: list[SweepGroup]) -> Table:
    """What each group would choose, and how it fares under the choice of all."""
    for_all = best_of(whole.rows)

    def cells(group: SweepGroup) -> tuple[object, ...]:
        name, best = "total" if group.name is None else group.name, best_of(group.rows)
        if best is None or group.baseline.is_unpriced:
            return name, *["-"] * (len(result.today) + 3)
        shared = [row for row in group.rows if for_all and row.settings == for_all.settings]
        under_it = result_cells(shared[0])[-1] if shared else None
        return name, group.baseline.spend_usd, *best.settings.values(), best.change, under_it

    columns = (
        words("group"),
        Column("cost\ntoday", text.dollars),
        *_key_columns(result),
        Column("change", text.change),
        Column("with the\ntotal's", text.change),
    )
    return Table(
        "Simulated: the cheapest settings for all, and for each group",
        columns,
        list(map(cells, (whole, *groups[: common.REPORT_ROWS]))),
        screen_rows=SCREEN_ROWS + 1,
        omitted=max(0, len(groups) - common.REPORT_ROWS),
    )


def _key_columns(result: Sweep) -> list[Column]:
    return [Column(key.replace(".", ".\n"), text.setting) for key in result.today]


def _table(result: Sweep, group: SweepGroup) -> Table:
    title, rows = "Simulated", group.rows
    if len(rows) > SCREEN_ROWS:
        rows = sorted(
            rows, key=lambda row: (row.change is None, not row.rank, row.rank or row.change or 0)
        )
        title = "Simulated, cheapest first"
    cells = [("today", *result.today.values(), *_totals_cells(group.baseline), "")]
    cells += [
        (
            "best" if row.rank == 1 and (row.change or 0) < 0 else "if" if row.assumes else "",
            *row.settings.values(),
            *result_cells(row),
        )
        for row in rows[: common.REPORT_ROWS]
    ]
    return Table(
        title if group.name is None else f"{text.inert(group.name)}: {title.lower()}",
        (words(""), *_key_columns(result), *RESULT_COLUMNS),
        cells,
        common.NEEDED_AGAIN * any(row.simulated.needed_again for row in rows),
        screen_rows=0 if result.total else SCREEN_ROWS + 1,
        omitted=len(rows) + 1 - len(cells),
        charts=() if result.total else ("by-", "map-"),
    )


def failure_notes(rows: Sequence[Standing], left_out: Sequence[str]) -> list[str]:
    notes = []
    if failing := [row for row in rows if row.status != "ok"]:
        threads = common.listed(
            dict.fromkeys(name for row in failing for name in row.failing_threads)
        )
        which = text.plural(len(failing), "row")
        notes.append(f"Not ranked, for blocking or thrashing: {which}, in {threads}.")
    if keys := _assumed_keys(rows):
        which = text.plural(sum(bool(row.assumes) for row in rows), "row")
        notes.append(
            f"Not ranked, for resting on another assumption than the baseline: {which}, in {keys}."
        )
    if left_out:
        threads = common.listed(left_out)
        notes.append(f"Left out of every change, since the baseline fails there: {threads}.")
    return [text.inert(note) for note in notes]
