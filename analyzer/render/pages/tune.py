"""The page of `analyze tune`: for each agent the advice, and further down the checks."""

from collections.abc import Iterator

import polars as pl

from analyzer.model.plans import API, SUBSCRIPTION, SUBSCRIPTION_READ_PERCENT
from analyzer.render import text
from analyzer.render.page import Block, Chart, Code, Column, Page, Table, words
from analyzer.render.pages import common
from analyzer.render.pages.follow_up import follow_up_text
from analyzer.results.encoding import as_plain
from analyzer.results.tuning import (
    CHANGE,
    EXTRA_REQUESTS,
    KEEP_SETTINGS,
    LEAST_SESSIONS,
    Advice,
    AdviceExhibits,
    Tuning,
)


def tune_page(result: Tuning, applying: bool = False) -> Page:
    sections = list(zip(result.agents, result.exhibits, strict=True))
    advised = any(each.settings for each in result.agents)
    blocks: list[Block] = [
        follow_up_text(found.follow_up, shown.title) for found, shown in sections if found.follow_up
    ]
    for found, shown in sections:
        blocks += _advice(found, shown)
    if advised and not applying:
        blocks.append(
            "Nothing has been edited. `analyze tune --apply` makes the change, and `--undo` "
            "takes it back."
        )
    for found, shown in sections:
        telling = found.verdict == KEEP_SETTINGS and not advised
        blocks += _checks(found, shown.title, not applying and bool(found.settings or telling))
    blocks.append(common.trust_lines(result.trust))

    def frames() -> dict[str, pl.DataFrame]:
        tables: dict[str, list[dict[str, object]]] = {}
        for found, shown in sections:
            own = {
                "windows": shown.curves,
                "sensitivity": found.sensitivity,
                "upper-bounds": found.upper_bounds,
            }
            for name, rows in as_plain(own).items():
                for row in rows:
                    tables.setdefault(name, []).append({"agent": found.agent, **row})
        return {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()}

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import windows

        for number, (found, shown) in enumerate(sections):
            for chart in windows.window_curves(found, shown):
                yield chart._replace(name=f"{chart.name}-{found.agent}") if number else chart

    overrides = [
        f"{row.key} in {row.source} wins over the advised line: remove it, or there is no saving."
        for found in result.agents
        for row in found.overridden_by
    ]
    return Page(
        "tune", str(blocks[0]), blocks[1:], frames, charts, overrides + result.trust.cautions
    )


def _advice(found: Advice, shown: AdviceExhibits) -> list[Block]:
    title = shown.title
    own = found.meters[0]
    low, high = (text.percent(end, 0) for end in own.interval)
    if found.verdict == KEEP_SETTINGS:
        if found.overridden_by:
            return [
                f"{title}: your file has the right lines already, but something overrides them."
            ]
        return [
            f"{title}: keep what you have. On {_sessions(found)}, no change is clearly and "
            f"safely cheaper (simulated).",
            _assumed(found).strip(),
        ]
    if found.verdict != CHANGE:
        return [
            f"{title}: too little data. Advice needs {LEAST_SESSIONS} sessions, and this is "
            f"{found.sessions}.{_left_out(found)} With no path, `tune` reads all your history."
        ]
    what = "use {} less of your subscription" if own.meter == SUBSCRIPTION else "cost {} less"
    return [
        f"{title} would {what.format(text.percent(own.share, 0))} with these lines in "
        f"{found.file} "
        f"(simulated, recent use first; 90% interval {low} to {high}).",
        Code(shown.entries),
        "\n".join(filter(None, (_basis(found), _price(found), *_conditions(found)))),
    ]


def _sessions(found: Advice) -> str:
    every = text.plural(found.sessions + found.sessions_left_out, "session")
    return f"{found.sessions:,} of {every}" if found.sessions_left_out else every


def _left_out(found: Advice) -> str:
    told = " Sessions with no usage or price, or that today's settings cannot finish, are left out."
    return told if found.sessions_left_out else ""


def _assumed(found: Advice) -> str:
    if not found.plan_inferred:
        return _left_out(found)
    plan, other = (
        ("a subscription", API) if found.plan == SUBSCRIPTION else ("API prices", SUBSCRIPTION)
    )
    return f" This assumes {plan}; if that is wrong, add --plan {other}.{_left_out(found)}"


def _basis(found: Advice) -> str:
    period, saving = found.period, found.saving
    base = text.dollars(found.baseline.cost_usd + found.baseline.overhead_usd)
    days = text.span(*filter(None, (period.first_day, period.last_day)))
    monthly = (
        ""
        if period.monthly_usd is None
        else (
            f" At your latest rate that is {text.dollars(period.monthly_saving_usd)} of "
            f"{text.dollars(period.monthly_usd)} a month."
        )
    )
    return (
        f"Over {_sessions(found)}{f' of {days}' * bool(days)}, today's client "
        f"and settings would cost {base} at API prices, and these lines save "
        f"{text.dollars(saving.usd)} "
        f"({text.percent(saving.share, 0)}).{monthly}{_assumed(found)}"
    )


def _price(found: Advice) -> str:
    def more(number: float, noun: str) -> str:
        return f"{text.count(abs(number))} {'fewer' if number < 0 else 'more'} {noun}"

    if not found.extra_compactions:
        return ""
    margins = [each.margin_requests for each in found.meters if each.margin_requests is not None]
    cancelled = (
        (
            f" It would take {text.count(min(margins))} extra requests after each added "
            "compaction to "
            f"cancel the saving; experiments show about {EXTRA_REQUESTS}."
        )
        if margins
        else ""
    )
    return (
        f"The price: {more(found.extra_compactions, 'compactions')}, "
        f"{more(found.extra_wait_minutes, 'minutes')} of waiting, and "
        f"{more(found.extra_needed_again, 'times')} that the agent goes back to something "
        f"it no longer has.{cancelled}"
    )


def _conditions(found: Advice) -> Iterator[str]:
    if needs := found.needs_client:
        names = ", ".join(
            dict.fromkeys(f"{each.key.partition('.')[0]} needs {each.needs}" for each in needs)
        )
        yield f"Update the client first: yours is {needs[0].yours}, and {names}."
    if together := [each.key for each in found.lines if each.only_together]:
        yield f"Set them together: without the rest, {' and '.join(together)} can cost more."
    if worse := found.worse_off:
        names = ", ".join(
            f"{each.by} {text.folder_name(each.name)} ({text.change(each.change)})"
            for each in worse
        )
        yield f"Who pays more: {names}."
    if window := found.subagent_window:
        yield (
            f"`autoCompactWindow: {window}` in each subagent's definition would save a little more."
        )


def _checks(found: Advice, title: str, on_screen: bool) -> list[Block]:
    rows = None if on_screen else 0
    entry = words("entry"), Column("value")
    return [
        Table(
            f"{title}'s settings in force",
            (*entry, words("in"), Column("wins")),
            [(e.key, e.value, e.source, "yes" if e.wins else "no") for e in found.in_force],
            screen_rows=rows,
        ),
        Table(
            "What each entry saves (simulated)",
            (*entry, Column("alone", text.percent), Column("added to\nthe others", text.percent)),
            [(each.key, each.value, each.alone, each.with_the_others) for each in found.lines],
            screen_rows=rows,
        ),
        _windows_table(found, title, rows),
        _holding_table(found, rows) if found.settings else "",
        _headroom(found) if on_screen else "",
    ]


def _windows_table(found: Advice, title: str, screen_rows: int | None) -> Table:
    rows = [
        (
            row.model,
            row.sessions,
            row.window if found.settings and row.window else "as it is",
            row.trigger if found.settings else None,
            row.cheapest_window,
            row.near_best or (),
        )
        for row in found.windows
        if row.sessions and row.in_use
    ]
    columns = (
        words("models in use"),
        Column("large\nsessions", text.count),
        Column("advised\nwindow", text.tokens),
        Column("fires at", text.tokens),
        Column("cheapest\nwindow", text.tokens),
        Column("safe and near\nthe best", lambda ends: text.span(*map(text.tokens, ends)) or "-"),
    )
    note = (
        f"The advice allows for {EXTRA_REQUESTS} extra requests after a compaction, and within 2% "
        "of the best takes the fewest."
    )
    return Table(
        f"{title}'s windows (simulated)", columns, rows, note, screen_rows, charts=["windows"]
    ).without_empty_columns()


def _holding_table(found: Advice, screen_rows: int | None) -> Table:
    names = {
        API: "at API prices",
        SUBSCRIPTION: f"subscription: reads at {SUBSCRIPTION_READ_PERCENT}%, writes as input",
    }
    rows = [(names[each.meter], each.share, True) for each in found.meters]
    if holdout := found.holdout:
        earlier, later = holdout.earlier_sessions, holdout.later_sessions
        label = f"chosen on the first {earlier} sessions, tried on the last {later}"
        rows.append((label, holdout.share, holdout.holds))
    rows += [
        (f"{check.what} {'halved' if check.factor < 1 else 'doubled'}", check.share, check.holds)
        for check in found.sensitivity
    ]
    holds = Column("holds", lambda holds: "yes" if holds else "NO")
    columns = words("case"), Column("saving", text.percent), holds
    return Table("Does it hold? (simulated)", columns, rows, screen_rows=screen_rows)


def _headroom(found: Advice) -> str:
    floor, lifetime = found.floor, found.lifetime
    bounds = "; ".join(f"{bound.what}, {text.percent(bound.share)}" for bound in found.upper_bounds)
    lines = [
        f"The floor: full summaries placed with perfect hindsight would cost "
        f"{text.dollars(floor.cost_usd)}, {text.percent(floor.share, 0)} less than today.",
        f"Upper bounds on further savings, if the agent never missed what was cut: {bounds}.",
    ]
    if lifetime:
        even, yours = (
            text.percent(each, 0) for each in (lifetime.break_even_share, lifetime.your_share)
        )
        lines.insert(
            0,
            f"At API prices the 1-hour cache pays once pauses of 5 to 60 minutes cause {even} "
            f"of cache writes. For you they cause {yours}.",
        )
    return "\n".join(lines)
