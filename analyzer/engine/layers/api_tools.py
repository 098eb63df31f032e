"""The API's `clear_tool_uses`: above a prompt size, all but the newest results go. Documented."""

from analyzer.engine.cache import break_at
from analyzer.engine.clearing import clear
from analyzer.engine.context import editable_round
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.clearing import ApiTools

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: ApiTools) -> bool:
    return run.context.tokens > rules.trigger_tokens and run.context.server.count > rules.keep


@jitable
def apply(run: Run, step: Step, rules: ApiTools) -> None:
    context, pool = run.context, run.context.server
    if (
        rules.clear_at_least_tokens
        and _clearable_tokens(run, rules.keep) < rules.clear_at_least_tokens
    ):
        return
    before, edited = context.tokens, context.rounds
    while pool.count > rules.keep:
        held = run.work.held[pool.cursor]
        pool.cursor += 1
        if held.server:
            edited = min(edited, held.round)
            clear(run, held, CODE)
            if rules.clear_inputs:
                calling = editable_round(run, held.round)
                arguments = min(calling.calls, run.results[held.source].call_tokens)
                calling.calls, calling.calls_dropped_by = calling.calls - arguments, CODE
                context.tokens -= arguments
    break_at(run, step, edited)
    log_event(run, step, CODE, OK, before, rules.trigger_tokens)


@jitable
def _clearable_tokens(run: Run, keep: int) -> int:
    pool = run.context.server
    tokens = pool.tokens - (pool.count - keep) * run.rules.micro.placeholder_tokens
    index = run.context.results
    while keep:
        index -= 1
        if run.work.held[index].server:
            tokens, keep = tokens - run.work.held[index].tokens, keep - 1
    return tokens
