"""Compacts a large idle main thread shortly before its 1-hour cache would expire. Documented.

Only an interactive session does, and one that is never resumed pays for it too.
"""

from analyzer.engine import compaction, summary
from analyzer.engine.cache import lifetime_of
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import HOUR_MS, MAIN, MINUTE_MS, code_of
from analyzer.model.layers.compacting import Idle

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: Idle) -> bool:
    status = run.status
    return (
        status.has_sent
        and (
            not step.is_request or (step.human_turn and step.pause_ms >= rules.minutes * MINUTE_MS)
        )
        and not step.headless
        and lifetime_of(run, step, step.lifetime_before_ms) == HOUR_MS
        and run.context.tokens - step.human - step.other >= rules.min_tokens
        and run.thread.role == MAIN
        and not (status.compacted or status.thrashed or step.rewind_to > 0)
    )


@jitable
def apply(run: Run, step: Step, rules: Idle) -> None:
    threshold = rules.min_tokens
    outcome = compaction.summarise(run, step, CODE, summary.kept_from(run), threshold)
    if outcome != OK:
        log_event(run, step, CODE, outcome, run.context.tokens, threshold)
