"""The page of `analyze tune`: for each agent the advice, and further down the checks."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from analyzer.apply.editing import edit_text
from analyzer.experiment.intervals import LEAST_SESSIONS
from analyzer.experiment.workload import Workload
from analyzer.model.policy import Policy
from analyzer.questions.tuning.advice import CHANGE, KEEP_SETTINGS, Section, Tuning
from analyzer.questions.tuning.meters import API, READ_PERCENT, SUBSCRIPTION
from analyzer.questions.tuning.search import EXTRA_REQUESTS
from analyzer.questions.validation.trust import assess
from analyzer.render import text
from analyzer.render.page import Block, Chart, Code, Page, Table
from analyzer.render.pages import common
from analyzer.render.pages.follow_up import follow_up_text

Summary = dict[str, Any]


def tune_page(work: Workload, policy: Policy, result: Tuning, applying: bool = False) -> Page:
    sections = result.sections
    advised = [each for each in sections if each.edits]
    triggers = [
        row["trigger"] for each in advised for row in each.summary["windows"] if row["trigger"]
    ]
    idles = any(
        "idle" in key[-1].lower() and value for each in advised for key, value in each.edits.items()
    )
    trust = assess(work, ["auto", *["idle"] * idles], triggers, [each.policy for each in sections])
    blocks: list[Block] = [
        follow_up_text(each.summary["follow_up"], each.settings.agent.title)
        for each in sections
        if each.summary["follow_up"]
    ]
    for each in sections:
        blocks += _advice(each)
    if advised and not applying:
        blocks.append(
            "Nothing has been edited. `analyze tune --apply` makes the change, and `--undo` "
            "takes it back."
        )
    for each in sections:
        telling = each.summary["verdict"] == KEEP_SETTINGS and not advised
        blocks += _checks(each, on_screen=not applying and bool(each.edits or telling))
    blocks.append(common.trust_lines(trust))

    def data() -> dict[str, Any]:
        return {
            "policy": common.policy_json(work, policy),
            **result.summary,
            **common.shared_json(work, trust),
        }

    def frames() -> dict[str, pl.DataFrame]:
        tables = {
            name: [
                {"agent": each.summary["agent"], **row}
                for each in sections
                for row in each.summary.get(key, each.curves)
            ]
            for name, key in (
                ("windows", ""),
                ("sensitivity", "sensitivity"),
                ("upper-bounds", "upper_bounds"),
            )
        }
        return {
            name: pl.DataFrame(rows, infer_schema_length=None)
            for name, rows in tables.items()
            if rows
        }

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import windows

        for number, each in enumerate(sections):
            for chart in windows.window_curves(each):
                yield (
                    chart._replace(name=f"{chart.name}-{each.summary['agent']}")
                    if number
                    else chart
                )

    overrides = [
        f"{row['key']} in {row['source']} wins over the advised line: remove it, or there is "
        "no saving."
        for each in sections
        for row in each.summary["overridden_by"]
    ]
    return Page(
        "tune", str(blocks[0]), blocks[1:], data, frames, charts, overrides + trust.cautions
    )


def _advice(section: Section) -> list[Block]:
    found, title = section.summary, section.settings.agent.title
    own = found["meters"][0]
    low, high = (text.percent(end, 0) for end in own["interval"])
    if found["verdict"] == KEEP_SETTINGS:
        if found["overridden_by"]:
            return [
                f"{title}: your file has the right lines already, but something overrides them."
            ]
        return [
            f"{title}: keep what you have. On {_sessions(found)}, no change is clearly and "
            f"safely cheaper (simulated).",
            _assumed(found).strip(),
        ]
    if found["verdict"] != CHANGE:
        return [
            f"{title}: too little data. Advice needs {LEAST_SESSIONS} sessions, and this is "
            f"{found['sessions']}.{_left_out(found)} With no path, `tune` reads all your history."
        ]
    what = "use {} less of your subscription" if own["meter"] == SUBSCRIPTION else "cost {} less"
    lines = edit_text("", section.edits, found["file"].endswith(".toml")).rstrip()
    return [
        f"{title} would {what.format(text.percent(own['share'], 0))} with these lines in "
        f"{found['file']} "
        f"(simulated, recent use first; 90% interval {low} to {high}).",
        Code(lines),
        "\n".join(filter(None, (_basis(found), _price(found), *_conditions(found)))),
    ]


def _sessions(found: Summary) -> str:
    every = text.plural(found["sessions"] + found["sessions_left_out"], "session")
    return f"{found['sessions']:,} of {every}" if found["sessions_left_out"] else every


def _left_out(found: Summary) -> str:
    told = " Sessions with no usage or price, or that today's settings cannot finish, are left out."
    return told if found["sessions_left_out"] else ""


def _assumed(found: Summary) -> str:
    if not found["plan_inferred"]:
        return _left_out(found)
    plan, other = (
        ("a subscription", API) if found["plan"] == SUBSCRIPTION else ("API prices", SUBSCRIPTION)
    )
    return f" This assumes {plan}; if that is wrong, add --plan {other}.{_left_out(found)}"


def _basis(found: Summary) -> str:
    period, saving = found["period"], found["saving"]
    base = text.dollars(found["baseline"]["cost_usd"] + found["baseline"]["overhead_usd"])
    days = text.span(*filter(None, (period["first_day"], period["last_day"])))
    monthly = (
        ""
        if period["monthly_usd"] is None
        else (
            f" At your latest rate that is {text.dollars(period['monthly_saving_usd'])} of "
            f"{text.dollars(period['monthly_usd'])} a month."
        )
    )
    return (
        f"Over {_sessions(found)}{f' of {days}' * bool(days)}, today's client "
        f"and settings would cost {base} at API prices, and these lines save "
        f"{text.dollars(saving['usd'])} "
        f"({text.percent(saving['share'], 0)}).{monthly}{_assumed(found)}"
    )


def _price(found: Summary) -> str:
    def more(number: float, noun: str) -> str:
        return f"{text.count(abs(number))} {'fewer' if number < 0 else 'more'} {noun}"

    if not found["extra_compactions"]:
        return ""
    margins = [
        each["margin_requests"] for each in found["meters"] if each["margin_requests"] is not None
    ]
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
        f"The price: {more(found['extra_compactions'], 'compactions')}, "
        f"{more(found['extra_wait_minutes'], 'minutes')} of waiting, and "
        f"{more(found['extra_needed_again'], 'times')} that the agent goes back to something "
        f"it no longer has.{cancelled}"
    )


def _conditions(found: Summary) -> Iterator[str]:
    if needs := found["needs_client"]:
        names = ", ".join(
            dict.fromkeys(
                f"{each['key'].partition('.')[0]} needs {each['needs']}" for each in needs
            )
        )
        yield f"Update the client first: yours is {needs[0]['yours']}, and {names}."
    if together := [each["key"] for each in found["lines"] if each["only_together"]]:
        yield f"Set them together: without the rest, {' and '.join(together)} can cost more."
    if worse := found["worse_off"]:
        names = ", ".join(
            f"{each['by']} {text.folder_name(each['name'])} ({text.change(each['change'])})"
            for each in worse
        )
        yield f"Who pays more: {names}."
    if window := found["subagent_window"]:
        yield (
            f"`autoCompactWindow: {window}` in each subagent's definition would save a little more."
        )


def _checks(section: Section, on_screen: bool) -> list[Block]:
    found, title = section.summary, section.settings.agent.title
    rows = None if on_screen else 0
    in_force = [
        [each["key"], str(each["value"]), each["source"], "yes" if each["wins"] else "no"]
        for each in found["in_force"]
    ]
    effects = [
        [
            each["key"],
            str(each["value"]),
            text.percent(each["alone"]),
            text.percent(each["with_the_others"]),
        ]
        for each in found["lines"]
    ]
    return [
        Table(
            f"{title}'s settings in force",
            ("<line", "value", "<in", "wins"),
            in_force,
            screen_rows=rows,
        ),
        Table(
            "What each line saves (simulated)",
            ("<line", "value", "alone", "added to\nthe others"),
            effects,
            screen_rows=rows,
        ),
        _windows_table(section, rows),
        _holding_table(found, rows) if section.edits else "",
        _headroom(found) if on_screen else "",
    ]


def _windows_table(section: Section, screen_rows: int | None) -> Table:
    rows = [
        [
            row["model"],
            text.count(row["sessions"]),
            text.tokens(row["window"]) if section.edits and row["window"] else "as it is",
            text.tokens(row["trigger"]) if section.edits else "-",
            text.tokens(row["cheapest_window"]),
            text.span(*map(text.tokens, row["near_best"] or [None])),
        ]
        for row in section.summary["windows"]
        if row["sessions"] and row["in_use"]
    ]
    headers = (
        "<models in use",
        "large\nsessions",
        "advised\nwindow",
        "fires at",
        "cheapest\nwindow",
        "safe and near\nthe best",
    )
    note = (
        f"The advice allows for {EXTRA_REQUESTS} extra requests after a compaction, and within 2% "
        "of the best takes the fewest."
    )
    title = f"{section.settings.agent.title}'s windows (simulated)"
    return Table(
        title, headers, rows, note, screen_rows, charts=["windows"]
    ).without_empty_columns()


def _holding_table(found: Summary, screen_rows: int | None) -> Table:
    def cells(label: str, check: Summary) -> list[str]:
        return [label, text.percent(check["share"]), "yes" if check.get("holds", True) else "NO"]

    names = {
        API: "at API prices",
        SUBSCRIPTION: f"subscription: reads at {READ_PERCENT}%, writes as input",
    }
    holdout = found["holdout"]
    earlier, later = holdout["earlier_sessions"], holdout["later_sessions"]
    rows = [cells(names[each["meter"]], each) for each in found["meters"]]
    rows.append(
        cells(f"chosen on the first {earlier} sessions, tried on the last {later}", holdout)
    )
    rows += [
        cells(f"{check['what']} {'halved' if check['factor'] < 1 else 'doubled'}", check)
        for check in found["sensitivity"]
    ]
    return Table(
        "Does it hold? (simulated)", ("<case", "saving", "holds"), rows, screen_rows=screen_rows
    )


def _headroom(found: Summary) -> str:
    floor, lifetime = found["floor"], found["lifetime"]
    bounds = "; ".join(
        f"{bound['what']}, {text.percent(bound['share'])}" for bound in found["upper_bounds"]
    )
    lines = [
        f"The floor: full summaries placed with perfect hindsight would cost "
        f"{text.dollars(floor['cost_usd'])}, {text.percent(floor['share'], 0)} less than today.",
        f"Upper bounds on further savings, if the agent never missed what was cut: {bounds}.",
    ]
    if lifetime:
        even, yours = (
            text.percent(lifetime[name], 0) for name in ("break_even_share", "your_share")
        )
        lines.insert(
            0,
            f"At API prices the 1-hour cache pays once pauses of 5 to 60 minutes cause {even} "
            f"of cache writes. For you they cause {yours}.",
        )
    return "\n".join(lines)
