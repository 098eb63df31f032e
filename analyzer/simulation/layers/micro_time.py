"""Clears all but the newest results after a pause, when the cache is likely cold anyway.

Reported. Accounts differ on the gap, and one ages each result alone: both are settings.
"""

from analyzer.codes import MAIN, MICRO_TIME, MINUTE_MS
from analyzer.simulation.layers.clearing import clear, finish_local, oldest_local
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run, step: Step) -> bool:
    rules = run.rules.micro_time
    return (
        rules.enabled
        and (rules.per_result or step.pause_ms >= rules.gap_minutes * MINUTE_MS)
        and (rules.subagents or run.thread.role == MAIN)
        and run.context.local.count > rules.keep
    )


@jitable
def apply(run: Run, step: Step) -> None:
    context, rules = run.context, run.rules.micro_time
    before, edited = context.tokens, oldest_local(run).round
    while context.local.count > rules.keep:
        held = oldest_local(run)
        age_ms = step.time_ms - run.steps[run.work.rounds[held.round].step].time_ms
        too_young = rules.per_result and age_ms < rules.gap_minutes * MINUTE_MS
        if too_young or held.round >= context.rounds - rules.keep_rounds:
            break
        clear(run, held, MICRO_TIME)
    if run.ledger.results_cleared:
        finish_local(run, step, MICRO_TIME, before, edited, 0)
