"""The client's own limit on a command's output, which leaves a preview or is a cut. Measured.

An output that the recording cut comes back, as far as the limit allows. The saving of a lower
limit is an upper bound: the agent may go and read the rest.
"""

from analyzer.engine.clearing import cut_new_result
from analyzer.engine.context import stated_or
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Result, Step
from analyzer.engine.state import Run
from analyzer.model.codes import SHELL, code_of
from analyzer.model.kinds import UNSET
from analyzer.model.layers.clearing import OutputLimit

SLACK = 50  # the client's notes around a cut output vary by about this, in its own count

CODE = code_of(__name__)


@inlined
def restores(result: Result, rules: OutputLimit) -> bool:
    limit = rules.max_chars // 4
    if not rules.enabled or result.whole_rough <= result.rough:
        return False
    if rules.preview_chars == UNSET:
        return limit > result.rough + SLACK
    return result.whole_rough <= limit


@inlined
def due(run: Run, step: Step, rules: OutputLimit) -> bool:
    return step.result_count > 0


@jitable
def apply(run: Run, step: Step, rules: OutputLimit) -> None:
    context = run.context
    before, leaves = context.tokens, stated_or(rules.preview_chars, rules.max_chars) // 4
    longest = max(rules.max_chars // 4, leaves + SLACK)
    for index in range(context.results - step.result_count, context.results):
        held = run.work.held[index]
        if held.rough > longest and held.tokens and run.results[held.source].use == SHELL:
            cut_new_result(run, held, held.tokens * leaves // held.rough, CODE)
    if context.tokens < before:
        log_event(run, step, CODE, OK, before, 0)
