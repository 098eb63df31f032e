"""The API's `clear_tool_uses`: above a prompt size, all but the newest results go. Documented."""

from analyzer.codes import API_TOOLS
from analyzer.simulation.cache import break_at
from analyzer.simulation.context import editable_round
from analyzer.simulation.layers.clearing import clear
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run) -> bool:
    rules = run.rules.api_tools
    return (
        rules.enabled
        and run.context.tokens > rules.trigger_tokens
        and run.context.server.count > rules.keep
    )


@jitable
def apply(run: Run, step: Step) -> None:
    context, rules, pool = run.context, run.rules.api_tools, run.context.server
    if rules.clear_at_least_tokens and _clearable_tokens(run) < rules.clear_at_least_tokens:
        return
    before, edited = context.tokens, context.rounds
    while pool.count > rules.keep:
        held = run.work.held[pool.cursor]
        pool.cursor += 1
        if held.server:
            edited = min(edited, held.round)
            clear(run, held, API_TOOLS)
            if rules.clear_inputs:
                calling = editable_round(run, held.round)
                arguments = min(calling.calls, run.results[held.source].call_tokens)
                calling.calls -= arguments
                context.tokens -= arguments
    break_at(run, step, edited)
    log_event(run, step, API_TOOLS, OK, before, rules.trigger_tokens)


@jitable
def _clearable_tokens(run: Run) -> int:
    pool, keep = run.context.server, run.rules.api_tools.keep
    tokens = pool.tokens - (pool.count - keep) * run.rules.micro.placeholder_tokens
    index = run.context.results
    while keep:
        index -= 1
        if run.work.held[index].server:
            tokens, keep = tokens - run.work.held[index].tokens, keep - 1
    return tokens
