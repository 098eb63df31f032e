"""Compacts when the client's count reaches the trigger: from notes if it can, else by a summary.

The trigger, the breaker and the stop on thrashing are measured.
 It never fires while collapse is on.
"""

from dataclasses import dataclass

from analyzer.engine import compaction, summary
from analyzer.engine.context import client_count, refilled_quickly
from analyzer.engine.events import count_failure, log_event
from analyzer.engine.layer import Layer
from analyzer.engine.layers import memory
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, THRASHING, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.declaring import COUNT, PERCENT, POSITIVE, TOKEN_LIMIT, TOKENS, setting, switch
from analyzer.model.kinds import Whole

CODE = code_of(__name__)
LAYER = Layer(
    "compacts",
    when="At the effective window less a buffer",
    what="`memory` if it can, else a summary",
    checked=True,
    acts="before and at the end",
    logged=True,
    uses_window=True,
)


@dataclass(slots=True)
class Settings:
    enabled: bool = switch(
        False, "documented", "Compact when the context reaches the trigger", "autoCompactEnabled"
    )
    buffer_tokens: int = setting(
        13_000, TOKENS, "measured", "The trigger's distance below the effective window"
    )
    reserve_tokens: int = setting(
        "model",
        Whole(0, TOKEN_LIMIT, "model"),
        "measured",
        "Window kept for output; by model it is the output limit, at most 20,000",
    )
    percent: int = setting(
        100, PERCENT, "reported", "Fire at this share of the effective window, if lower"
    )
    trigger_tokens: int = setting(
        "none",
        Whole(1, TOKEN_LIMIT, "none"),
        "measured",
        "Fire at this count, whatever the window, reserve, buffer and percent",
    )
    mid_turn: bool = switch(
        True, "measured", "Fire between tool results too, not only between turns"
    )
    max_failures: int = setting(
        3, COUNT, "reported", "Failures in a row that trip the breaker; 0 is no breaker"
    )
    thrash_limit: int = setting(
        3, COUNT, "documented", "Quick refills in a row that stop the client; 0 is never"
    )
    thrash_turns: int = setting(
        3, POSITIVE, "documented", "A refill is quick within this many requests of one turn"
    )


@inlined
def due(run: Run, step: Step, rules: Settings) -> bool:
    status = run.status
    # After the last request nothing shows that another was coming, unless the client compacted.
    checks = (rules.mid_turn or step.human_turn) if step.is_request else step.recorded_layer == CODE
    return (
        client_count(run) >= status.trigger
        and checks
        and not (run.rules.collapse.enabled or status.thrashed or status.compacted)
        and not summary.finds_no_cut(run)
    )


@inlined
def breaker_holds(run: Run, step: Step) -> bool:
    tripped: bool = 0 < run.rules.auto.max_failures <= run.status.streak
    run.totals.calls_saved += tripped and step.billed
    return tripped


@jitable
def apply(run: Run, step: Step, rules: Settings) -> None:
    status = run.status
    if breaker_holds(run, step) or _thrashes(run, step, rules):
        return
    outcome = OK
    if not memory.compact(run, step, status.trigger):
        outcome = compaction.summarise(run, step, CODE, summary.kept_from(run), status.trigger)
    if outcome == OK:
        status.streak = 0
    else:
        count_failure(run, step)
        log_event(run, step, CODE, outcome, run.context.tokens, status.trigger)


@jitable
def _thrashes(run: Run, step: Step, rules: Settings) -> bool:
    context, status = run.context, run.status
    if status.streak:
        return False  # another try at the same refill
    status.refills = status.refills + 1 if refilled_quickly(run) else 0
    if 0 < rules.thrash_limit <= status.refills:
        status.thrashed = True
        status.failed |= step.billed
        run.totals.thrashing_threads += step.billed
        log_event(run, step, CODE, THRASHING, context.tokens, status.trigger)
    return status.thrashed
