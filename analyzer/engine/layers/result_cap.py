"""Cuts each new tool result to a limit, before it is ever sent, so no cache breaks.

The saving is an upper bound: the agent may go and read the rest.
"""

from dataclasses import dataclass

from analyzer.engine.clearing import cut_new_result
from analyzer.engine.events import log_event
from analyzer.engine.layer import Layer
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.declaring import TOKEN_LIMIT, setting, switch
from analyzer.model.kinds import Tools, Whole

CODE = code_of(__name__)
LAYER = Layer(
    "clears",
    when="A new result is over a limit",
    what="Cuts it short before it is cached. An upper bound: the agent may read the rest",
    tools="result_cap.tools",
)


@dataclass(slots=True)
class Settings:
    enabled: bool = switch(False, "documented", "Cut each new tool result short")
    max_tokens: int = setting(
        25_000,
        Whole(1, TOKEN_LIMIT),
        "documented",
        "The most that one result keeps",
        "MAX_MCP_OUTPUT_TOKENS",
        assumes=True,
    )
    tools: int = setting(
        (), Tools(none_is_all=True), "assumed", "The tools that it applies to; none means all"
    )


@inlined
def due(run: Run, step: Step, rules: Settings) -> bool:
    return step.result_count > 0


@jitable
def apply(run: Run, step: Step, rules: Settings) -> None:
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
