"""The client's own limit on a command's output, which leaves a preview or is a cut. Measured.

An output that the recording cut comes back, as far as the limit allows. The saving of a lower
limit is an upper bound: the agent may go and read the rest.
"""

from analyzer.codes import OUTPUT_LIMIT, SHELL
from analyzer.policy.kinds import UNSET
from analyzer.simulation.context import stated_or
from analyzer.simulation.layers.clearing import cut_new_result
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Result, Step
from analyzer.simulation.state import Run

# The client's notes around an output that it has cut vary by about this, in its own count.
SLACK = 50


@inlined
def restores(run: Run, result: Result) -> bool:
    rules = run.rules.output_limit
    limit = rules.max_chars // 4
    if rules.max_chars == UNSET or result.whole_counted <= result.counted:
        return False
    if rules.preview_chars == UNSET:
        return limit > result.counted + SLACK
    return result.whole_counted <= limit


@inlined
def due(run: Run, step: Step) -> bool:
    return run.rules.output_limit.max_chars != UNSET and step.is_request


@jitable
def apply(run: Run, step: Step) -> None:
    context, rules = run.context, run.rules.output_limit
    before, leaves = context.tokens, stated_or(rules.preview_chars, rules.max_chars) // 4
    longest = max(rules.max_chars // 4, leaves + SLACK)
    for index in range(context.results - step.result_count, context.results):
        held = run.work.held[index]
        if held.counted > longest and run.results[held.source].use == SHELL:
            cut_new_result(run, held, held.tokens * leaves // held.counted)
    if context.tokens < before:
        log_event(run, step, OUTPUT_LIMIT, OK, before, 0)
