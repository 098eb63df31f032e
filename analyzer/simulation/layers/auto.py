"""Compacts when the client's count reaches the trigger: from notes if it can, else by a summary.

The trigger, the breaker and the stop on thrashing are measured.
 It never fires while collapse is on.
"""

from analyzer.codes import AUTO
from analyzer.simulation.context import client_count, refilled_quickly
from analyzer.simulation.layers import compaction, memory, summary
from analyzer.simulation.ledger import count_failure, log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, THRASHING, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run, step: Step) -> bool:
    rules, ledger = run.rules, run.ledger
    return (
        rules.auto.enabled
        and client_count(run) >= ledger.trigger
        and (rules.auto.mid_turn or step.human_turn or not step.is_request)
        and not (rules.collapse.enabled or ledger.thrashed or ledger.compacted)
    )


@inlined
def breaker_holds(run: Run, step: Step) -> bool:
    tripped = 0 < run.rules.auto.max_failures <= run.ledger.streak
    run.totals.calls_saved += tripped and step.billed
    return tripped


@jitable
def apply(run: Run, step: Step) -> None:
    ledger = run.ledger
    if breaker_holds(run, step) or _thrashes(run, step):
        return
    outcome = OK
    if not memory.compact(run, step, ledger.trigger):
        outcome = compaction.summarise(run, step, AUTO, summary.kept_from(run), ledger.trigger)
    if outcome == OK:
        ledger.streak = 0
    else:
        count_failure(run, step)
        log_event(run, step, AUTO, outcome, run.context.tokens, ledger.trigger)


@jitable
def _thrashes(run: Run, step: Step) -> bool:
    context, ledger, rules = run.context, run.ledger, run.rules.auto
    if ledger.streak:
        return False  # another try at the same refill
    ledger.refills = ledger.refills + 1 if refilled_quickly(run) else 0
    if 0 < rules.thrash_limit <= ledger.refills:
        ledger.thrashed = True
        ledger.failed |= step.billed
        run.totals.thrashing_threads += step.billed
        log_event(run, step, AUTO, THRASHING, context.tokens, ledger.trigger)
    return ledger.thrashed
