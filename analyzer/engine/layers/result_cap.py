"""Cuts each new tool result to a limit, before it is ever sent, so no cache breaks.

The saving is an upper bound: the agent may go and read the rest.
"""

from analyzer.engine.clearing import cut_new_result
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.clearing import ResultCap

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: ResultCap) -> bool:
    return step.result_count > 0


@jitable
def apply(run: Run, step: Step, rules: ResultCap) -> None:
    context = run.context
    before = context.tokens
    for index in range(context.results - step.result_count, context.results):
        held = run.work.held[index]
        if (
            held.tokens > rules.max_tokens
            and run.lists[rules.tools + run.results[held.source].tool]
        ):
            cut_new_result(run, held, rules.max_tokens, CODE)
    if context.tokens < before:
        log_event(run, step, CODE, OK, before, rules.max_tokens)
