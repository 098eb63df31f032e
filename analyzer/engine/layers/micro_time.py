"""Clears all but the newest results after a pause, when the cache is likely cold anyway.

Reported. Accounts differ on the gap, and one ages each result alone: both are settings.
"""

from analyzer.engine.clearing import clear, finish_local, oldest_local
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import Step
from analyzer.engine.state import Run
from analyzer.model.codes import MAIN, MINUTE_MS, code_of
from analyzer.model.layers.clearing import MicroTime

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: MicroTime) -> bool:
    return (
        (rules.per_result or step.pause_ms >= rules.gap_minutes * MINUTE_MS)
        and (rules.subagents or run.thread.role == MAIN)
        and run.context.local.count > rules.keep
    )


@jitable
def apply(run: Run, step: Step, rules: MicroTime) -> None:
    context = run.context
    before, edited = context.tokens, oldest_local(run).round
    while context.local.count > rules.keep:
        held = oldest_local(run)
        age_ms = step.time_ms - run.steps[run.work.rounds[held.round].step].time_ms
        too_young = rules.per_result and age_ms < rules.gap_minutes * MINUTE_MS
        if too_young or held.round >= context.rounds - rules.keep_rounds:
            break
        clear(run, held, CODE)
    if run.status.results_cleared:
        finish_local(run, step, CODE, before, edited, 0)
