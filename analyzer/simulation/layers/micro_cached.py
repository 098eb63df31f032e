"""Deletes old results on the server, so the cache survives and the read falls by what went.

The mechanism is reported; its numbers and billing are assumed. Deletions stay pinned.
"""

from analyzer.codes import MICRO_CACHED
from analyzer.simulation.layers.clearing import clear, oldest_local
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run) -> bool:
    rules = run.rules.micro_cached
    return rules.enabled and run.context.local.count > rules.trigger_results


@inlined
def apply(run: Run, step: Step) -> None:
    context = run.context
    before, uncached = context.tokens, 0
    while context.local.count > run.rules.micro_cached.keep:
        held = oldest_local(run)
        freed = clear(run, held, MICRO_CACHED)
        if held.round < context.rounds - 1:
            uncached += freed
    context.cached = max(0, context.cached - uncached)  # so that the fall is no break
    log_event(run, step, MICRO_CACHED, OK, before, 0)
