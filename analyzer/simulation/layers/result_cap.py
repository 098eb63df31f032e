"""Cuts each new tool result to a limit, before it is ever sent, so no cache breaks.

The saving is an upper bound: the agent may go and read the rest.
"""

from analyzer.codes import RESULT_CAP
from analyzer.simulation.layers.clearing import cut_new_result
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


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
            cut_new_result(run, held, rules.max_tokens)
    if context.tokens < before:
        log_event(run, step, RESULT_CAP, OK, before, rules.max_tokens)
