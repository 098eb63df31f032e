"""Deletes old results on the server, so the cache survives and the read falls by what went.

The mechanism is reported; its numbers and billing are assumed. Deletions stay pinned.
"""

from analyzer.engine.clearing import clear, oldest_local
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.clearing import MicroCached

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: MicroCached) -> bool:
    return run.context.local.count > rules.trigger_results


@inlined
def apply(run: Run, step: Step, rules: MicroCached) -> None:
    context = run.context
    before, uncached = context.tokens, 0
    while context.local.count > rules.keep:
        held = oldest_local(run)
        freed = clear(run, held, CODE)
        if held.round < context.rounds - 1:
            uncached += freed
    context.cached = max(0, context.cached - uncached)  # so that the fall is no break
    log_event(run, step, CODE, OK, before, 0)
