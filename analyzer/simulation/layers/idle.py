"""Compacts a large idle main thread shortly before its 1-hour cache would expire. Documented.

Only an interactive session does, and one that is never resumed pays for it too.
"""

from analyzer.codes import HOUR_MS, IDLE, MAIN, MINUTE_MS
from analyzer.simulation.cache import lifetime_of
from analyzer.simulation.layers import compaction, summary
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run, step: Step) -> bool:
    rules, ledger = run.rules.idle, run.ledger
    return (
        rules.enabled
        and ledger.has_sent
        and (
            not step.is_request or (step.human_turn and step.pause_ms >= rules.minutes * MINUTE_MS)
        )
        and not step.headless
        and lifetime_of(run, step, step.lifetime_before_ms) == HOUR_MS
        and run.context.tokens - step.human - step.other >= rules.min_tokens
        and run.thread.role == MAIN
        and not (ledger.compacted or ledger.thrashed or step.rewind_to > 0)
    )


@jitable
def apply(run: Run, step: Step) -> None:
    line = run.rules.idle.min_tokens
    outcome = compaction.summarise(run, step, IDLE, summary.kept_from(run), line)
    if outcome != OK:
        log_event(run, step, IDLE, outcome, run.context.tokens, line)
