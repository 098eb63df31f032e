"""The page of `analyze replay`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from analyzer.agents.claude_code.tuning import TUNABLE
from analyzer.experiment.breaks import by_cause
from analyzer.experiment.totals import Totals, is_unpriced
from analyzer.experiment.workload import Workload
from analyzer.questions import payback
from analyzer.questions.diagnosis import Diagnosis
from analyzer.questions.replay import Replay
from analyzer.questions.validation.trust import assess_simulation
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page, Table
from analyzer.render.pages import common
from analyzer.transcripts.projects import project_of

SCREEN_EVENTS, SCREEN_SESSIONS, BREAKS_IN_JSON = 6, 5, 100
# Below this a smaller window leaves too little room to be worth suggesting.
SUGGEST_FROM_TOKENS = 80_000


def replay_page(work: Workload, result: Replay) -> Page:
    simulation = result.simulation
    simulated = simulation.totals
    trust = assess_simulation(work, simulation, result.recorded_requests)
    several = result.sessions.height > 1
    causes = by_cause(result.recorded_breaks), by_cause(result.simulated_breaks)
    paybacks = payback.paybacks(work, simulation.events, simulation.requests)
    pause_size = payback.size_to_compact_before_a_pause(work)
    blocks: list[Block] = [
        _totals_table(work, result.recorded, simulated),
        _sessions_table(result.sessions) if several else "",
        _events_table(
            result.events, work.trace.threads.height > 1, 0 if several else SCREEN_EVENTS
        ),
        _nothing_fired(work, result) if result.events.is_empty() else "",
        "\n".join(map(_explain, result.diagnoses)),
        _payback(paybacks, pause_size),
        _payback_table(paybacks),
        *_layer_tables(result.layers),
        common.NEEDED_AGAIN
        * (not _loses(result.recorded, simulated) and (result.layers["needed_again"] != 0).any()),
        *(
            common.causes_table(f"{kind} cache breaks, costliest cause first", found, 0)
            for kind, found in zip(("Recorded", "Simulated"), causes, strict=True)
            if found.height
        ),
        common.calibration_table(work, 0),
        common.trust_lines(trust),
    ]

    def data() -> dict[str, Any]:
        kinds = {"recorded": result.recorded_breaks, "simulated": result.simulated_breaks}
        return {
            "policy": common.policy_json(work, simulation.policy),
            "recorded": result.recorded,
            "simulated": simulated,
            "events": result.events,
            "layers": result.layers,
            "paybacks": paybacks,
            "compact_before_pause_tokens": pause_size,
            "sessions": result.sessions,
            "cache_breaks": {
                kind: {
                    "by_cause": by_cause(found),
                    "costliest": found.drop("step").head(BREAKS_IN_JSON),
                }
                for kind, found in kinds.items()
            },
            "failures": [asdict(each) for each in result.diagnoses],
            "nearest_approach": result.nearest and asdict(result.nearest),
            **common.shared_json(work, trust),
        }

    def frames() -> dict[str, pl.DataFrame]:
        totals = [{"kind": "recorded", **result.recorded}, {"kind": "simulated", **simulated}]
        return {
            "totals": pl.DataFrame(totals),
            "events": result.events,
            "layers": result.layers,
            "sessions": result.sessions,
            "recorded-breaks": result.recorded_breaks.drop("step"),
            "simulated-breaks": result.simulated_breaks.drop("step"),
        }

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import bars, spreads, timeline

        yield from timeline.timelines(work, result.recorded_requests, [simulation])
        yield from bars.layer_costs(result.layers)
        yield from bars.break_causes({"recorded": causes[0], "simulated": causes[1]})
        yield from spreads.trigger_points([simulation], result.recorded_requests)
        yield from spreads.failure_streaks([simulation])

    answer, next_step = _answer(work, result), _next_step(result)
    return Page("replay", answer, blocks, data, frames, charts, trust.cautions, next_step)


def _next_step(result: Replay) -> str:
    if result.diagnoses and (window := result.diagnoses[0].smallest_window):
        return f"Next: add --window {text.setting(window)} to see the same work complete."
    tune = "`analyze tune`" if result.sessions.height > 1 else "`analyze tune` with no path"
    return f"Next: {tune} says what to set, and `analyze usage` where the tokens went."


def _answer(work: Workload, result: Replay) -> str:
    simulation = result.simulation
    totals = simulation.totals
    happened = _what_happened(work, result.recorded)
    label = simulation.policy.label
    under = "the settings that were in force" if label == "inferred" else f"`{label}`"
    lead = f"{happened} Simulated under {under}, that would"
    if totals["blocked_requests"] or totals["thrashing_threads"]:
        own = simulation.outcome.totals[0]
        threads = text.plural(
            int((own["blocked_requests"] + own["thrashing_threads"] > 0).sum()), "thread"
        )
        blocked = text.plural(totals["blocked_requests"], "request")
        how = f"with {blocked} blocked" if totals["blocked_requests"] else "by thrashing"
        return f"{lead} fail in {threads}, {how}."
    count = totals["compactions"]
    compactions = text.plural(count, "compaction") if count else "no compaction"
    if is_unpriced(totals):
        return f"{lead} have {compactions}; the cost is unknown."
    cost = text.dollars(totals["cost_usd"] + totals["overhead_usd"])
    return f"{lead} cost {cost}, with {compactions}."


def _what_happened(work: Workload, recorded: Totals) -> str:
    count = recorded["compactions"]
    compactions = text.plural(count, "compaction") if count else "no compaction"
    if is_unpriced(recorded):
        return f"{common.scope(work)} had {compactions}."
    cost = text.dollars(recorded["cost_usd"] + recorded["overhead_usd"])
    about = "about " * bool(work.trace.threads["estimated"].any())
    return f"{common.scope(work)} cost {about}{cost} at API prices, with {compactions}."


def _payback(paybacks: pl.DataFrame, pause_size: int | None) -> str:
    told = []
    if paybacks["cost_usd"].sum():
        compactions = text.plural(paybacks.height, "compaction")
        told.append(f"{paybacks['paid'].sum()} of {compactions} paid back in cache reads.")
    if pause_size:
        told.append(
            f"/compact before a long pause pays from about {text.tokens(pause_size)} tokens."
        )
    return "Estimated: " + " ".join(told) if told else ""


def _payback_table(paybacks: pl.DataFrame) -> Block:
    columns: common.Columns = [
        ("<thread", "thread", text.short_name),
        ("request", "request_number", text.count),
        ("call", "call_usd", text.dollars),
        ("rewrite", "rewrite_usd", text.dollars),
        ("re-reading", "rereading_usd", text.dollars),
        ("saves a request", "saved_per_request_usd", lambda usd: f"${usd:.3f}"),
        ("requests to pay", "requests_to_pay", text.count),
        ("later requests", "later_requests", text.count),
    ]
    table = common.table_of("Each compaction's payback (estimated)", paybacks, columns, "", 0)
    return table if paybacks["cost_usd"].sum() else ""


def _totals_table(work: Workload, recorded: Totals, simulated: Totals) -> Table:
    def both(write: Callable[[Totals], str]) -> list[str]:
        return [write(recorded), write(simulated)]

    def counts(name: str) -> list[str]:
        return both(lambda totals: text.count(totals[name]))

    def dollars(name: str) -> list[str]:
        return both(lambda totals: "unknown" if is_unpriced(totals) else text.dollars(totals[name]))

    def in_all(totals: Totals) -> str:
        spent = totals["cost_usd"] + totals["overhead_usd"]
        return "unknown" if is_unpriced(totals) else text.dollars(spent)

    def rates(totals: Totals) -> str:
        every, unexpected = totals["cache_break_rate"], totals["unexpected_cache_break_rate"]
        return f"{text.percent(every)} ({text.percent(unexpected)})"

    rows = [
        ["requests", *counts("requests")],
        ["peak context, tokens", *counts("peak_context_tokens")],
        ["compactions", *counts("compactions")],
        ["cache-break rate (unexpected)", *both(rates)],
        ["cost", *dollars("cost_usd")],
    ]
    if recorded["overhead_usd"] or simulated["overhead_usd"]:
        rows += [
            ["+ unlogged summary calls, estimated", *dollars("overhead_usd")],
            ["= in all", *both(in_all)],
        ]
    unless_zero = {
        "tokens freed": "tokens_freed",
        "longest failure streak": "longest_failure_streak",
        "blocked requests": "blocked_requests",
        "threads stopped by thrashing": "thrashing_threads",
        "calls wasted": "calls_wasted",
        "calls saved by the breaker": "calls_saved",
        "needed again, calls": "needed_again",
        "  fetched again, tokens": "refetched_tokens",
        "human text dropped, tokens": "human_tokens_dropped",
        "results dropped unseen": "unseen_results_dropped",
    }
    rows[3:3] = [
        [label, *counts(name)]
        for label, name in unless_zero.items()
        if recorded[name] or simulated[name]
    ]
    estimated = work.trace.threads["estimated"]
    source = "estimated" if estimated.all() else "part estimated" if estimated.any() else "recorded"
    return Table(
        "", ("<", source, "simulated"), rows, common.NEEDED_AGAIN * _loses(recorded, simulated)
    )


def _loses(recorded: Totals, simulated: Totals) -> bool:
    return bool(recorded["needed_again"] or simulated["needed_again"])


def _sessions_table(sessions: pl.DataFrame) -> Table:
    columns: common.Columns = [
        ("<session", "session", text.short_name),
        ("<project", "project", lambda folder: text.folder_name(project_of(folder))),
        ("requests", "requests", text.count),
        ("peak", "peak_context_tokens", text.tokens),
        ("recorded", "recorded_usd", text.dollars),
        ("simulated", "simulated_usd", text.dollars),
    ]
    return common.table_of(
        "Costliest sessions, with summary calls",
        sessions,
        columns,
        "",
        SCREEN_SESSIONS,
        ["timeline"],
    ).without_empty_columns()


def _events_table(events: pl.DataFrame, name_threads: bool, screen_rows: int) -> Table:
    what = (
        pl.when(pl.col("outcome") == "ok")
        .then("layer")
        .otherwise(pl.format("{}: {}", "layer", "outcome"))
    )
    columns = [
        ("<thread", "thread", lambda name: text.short_name(name).rpartition("/")[2]),
        ("request", "request_number", lambda number: text.count(number) if number else "end"),
        ("<time, UTC", "time", text.moment),
        ("<layer", "what", str),
        ("before", "tokens_before", text.count),
        ("after", "tokens_after", text.count),
    ]
    frame = events.with_columns(what=what)
    return common.table_of(
        "Trigger points (simulated)",
        frame,
        columns[not name_threads :],
        "",
        screen_rows,
        ["timeline", "trigger-points", "failure-streaks"],
    )


def _nothing_fired(work: Workload, result: Replay) -> str:
    nearest = result.nearest
    if nearest is None:
        return "Nothing triggered."
    if work.in_force(result.simulation.policy)["auto.enabled"] is False:
        lead = f"Nothing triggered: auto is off, and the context reached {nearest.count:,} tokens."
    else:
        share = text.percent(nearest.count / nearest.trigger, 0)
        lead = f"Nothing triggered: the context reached {share} of the {nearest.trigger:,} trigger."
    if nearest.count < SUGGEST_FROM_TOKENS:
        return (
            f"{lead} That is too small for any window to matter: try a whole folder, or --ttl 1h."
        )
    window = max(100_000, (nearest.count * 3 // 4 + TUNABLE.headroom) // 10_000 * 10_000)
    return f"{lead} Try --window {text.setting(window)}, or `analyze sweep`."


def _explain(found: Diagnosis) -> str:
    remedy = "No window avoids it."
    if found.smallest_window:
        larger = ", on a larger model" if found.needs_larger_model else ""
        remedy = f"The smallest window that avoids it is {found.smallest_window:,}{larger}."
    return text.inert(f"{text.short_name(found.thread)} ({found.trouble}): {found.cause}. {remedy}")


def _layer_tables(layers: pl.DataFrame) -> Iterator[Table]:
    acting = layers.filter((pl.col("fired") > 0) | (pl.col("cost_change") != 0))
    for settable, whose in ((True, "you can set"), (False, "for agent builders")):
        if (own := acting.filter(user_can_set=settable)).height:
            yield _layers_table(own, f"Layers {whose}: what adding each changes (simulated)")


def _layers_note(layers: pl.DataFrame) -> str:
    tried = layers.filter(~pl.col("already_on"))
    notes = {
        "* a stand-in rule.": layers.filter("stand_in"),
        "result_cap is an upper bound.": tried.filter(layer="result_cap"),
        "manual is at 70% unless set.": tried.filter(layer="manual"),
        "output_limit only brings back cut output.": tried.filter(layer="output_limit", fired=0),
    }
    return " ".join(note for note, rows in notes.items() if rows.height)


def _layers_table(layers: pl.DataFrame, title: str) -> Table:
    def delta(write: Callable[[float], str], number: float) -> str:
        return text.signed(write(round(number)), round(number))

    rows = []
    for row in layers.to_dicts():
        changes = [
            delta(text.tokens, row["tokens_rewritten"]),
            delta(text.count, row["needed_again"]),
            delta(text.count, row["wait_minutes"]),
            "fails" if row["fails"] else text.change(row["cost_change"]),
        ]
        rows.append(
            [
                row["layer"] + " *" * row["stand_in"],
                text.count(row["fired"]),
                text.tokens(row["tokens_freed"]),
                *(["", "", "", "is on"] if row["already_on"] else changes),
            ]
        )
    headers = ("<layer", "fired", "freed", "rewritten", "needed again", "wait, min", "cost")
    note = _layers_note(layers)
    return Table(title, headers, rows, note, charts=["layers"]).without_empty_columns()
