"""The client's own limit on a command's output, which leaves a preview or is a cut. Measured.

An output that the recording cut comes back, as far as the limit allows. The saving of a lower
limit is an upper bound: the agent may go and read the rest.
"""

from dataclasses import dataclass

from analyzer.engine.clearing import cut_new_result
from analyzer.engine.context import stated_or
from analyzer.engine.events import log_event
from analyzer.engine.layer import Layer
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Result, Step
from analyzer.engine.state import Run
from analyzer.model.codes import SHELL, code_of
from analyzer.model.declaring import TOKEN_LIMIT, setting, switch
from analyzer.model.kinds import UNSET, Whole

SLACK = 50  # the client's notes around a cut output vary by about this, in its own count

CODE = code_of(__name__)
LAYER = Layer(
    "clears",
    when="A command's output is over the client's own limit",
    what="Leaves a preview or cuts it short. What the recording cut comes back if it fits",
    checked=True,
)


@dataclass(slots=True)
class Settings:
    enabled: bool = switch(
        False, "measured", "Limit the output of commands, in place of the recorded limit"
    )
    max_chars: int = setting(
        30_000,
        Whole(1, 4 * TOKEN_LIMIT + 1_000),
        "measured",
        "The longest output that is sent whole",
        "bashOutputMaxChars",
        assumes=True,
    )
    preview_chars: int = setting(
        "none",
        Whole(0, TOKEN_LIMIT, "none"),
        "measured",
        "What a longer one leaves, if not the limit",
    )


@inlined
def restores(result: Result, rules: Settings) -> bool:
    limit = rules.max_chars // 4
    if not rules.enabled or result.whole_rough <= result.rough:
        return False
    if rules.preview_chars == UNSET:
        return limit > result.rough + SLACK
    return result.whole_rough <= limit


@inlined
def due(run: Run, step: Step, rules: Settings) -> bool:
    return step.result_count > 0


@jitable
def apply(run: Run, step: Step, rules: Settings) -> None:
    context = run.context
    before, leaves = context.tokens, stated_or(rules.preview_chars, rules.max_chars) // 4
    longest = max(rules.max_chars // 4, leaves + SLACK)
    for index in range(context.results - step.result_count, context.results):
        held = run.work.held[index]
        if held.rough > longest and held.tokens and run.results[held.source].use == SHELL:
            cut_new_result(run, held, held.tokens * leaves // held.rough, CODE)
    if context.tokens < before:
        log_event(run, step, CODE, OK, before, 0)
