"""Cuts each new tool result to a limit, before it is ever sent, so no cache breaks.

The saving is an upper bound: the agent may go and read the rest.
"""

from analyzer.simulation.context import count_in_pools
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run
from analyzer.trace.codes import RESULT_CAP


@jitable
def apply(run: Run, step: Step) -> None:
    context, rules = run.context, run.rules.result_cap
    before = context.tokens
    for index in range(context.results - step.result_count, context.results):
        held = run.work.held[index]
        if (
            held.tokens > rules.max_tokens
            and run.lists[rules.tools + run.results[held.source].tool]
        ):
            count_in_pools(context, held, -1)
            context.tokens -= held.tokens - rules.max_tokens
            held.counted = held.counted * rules.max_tokens // held.tokens
            held.tokens, held.capped = rules.max_tokens, True
            count_in_pools(context, held, 1)
            run.ledger.results_cleared += 1
    if context.tokens < before:
        ledger = run.ledger
        # The client's shortfall was a share of the results, so it shrinks with them.
        if ledger.uncounted > 0 and ledger.growth > 0:
            left = max(0, ledger.growth - (before - context.tokens))
            ledger.uncounted = ledger.uncounted * left // ledger.growth
        log_event(run, step, RESULT_CAP, OK, before, rules.max_tokens)
