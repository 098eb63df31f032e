"""Compacts a large idle main thread shortly before its 1-hour cache would expire. Measured.

Only an interactive session that is left open does, and one that is never resumed pays for it too.
The size that counts is the last prompt and its reply.
"""

from analyzer.engine import compaction, summary
from analyzer.engine.cache import lifetime_of
from analyzer.engine.context import size_at_last_reply
from analyzer.engine.events import log_event
from analyzer.engine.layers import manual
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
        and step.idle_ms >= rules.minutes * MINUTE_MS
        and lifetime_of(run, step, step.lifetime_before_ms) == HOUR_MS
        and size_at_last_reply(run, step) >= rules.min_tokens
        and run.thread.role == MAIN
        and not (status.compacted or status.thrashed or step.rewind_to > 0)
        and not (run.rules.manual.enabled and manual.by_habit(run, step, run.rules.manual))
    )


@jitable
def apply(run: Run, step: Step, rules: Idle) -> None:
    threshold = rules.min_tokens
    outcome = compaction.summarise(run, step, CODE, summary.kept_from(run), threshold)
    if outcome != OK:
        log_event(run, step, CODE, outcome, run.context.tokens, threshold)
