"""The API's `clear_thinking`: only the newest turns keep their thinking. Documented."""

from analyzer.codes import API_THINKING
from analyzer.simulation.cache import break_at
from analyzer.simulation.context import drop_thinking
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def _is_old(run: Run, index: int) -> bool:
    rounds = run.work.rounds
    newest_turn = rounds[run.context.rounds - 1].turn
    return rounds[index].turn <= newest_turn - run.rules.api_thinking.keep_turns


@inlined
def due(run: Run) -> bool:
    return run.rules.api_thinking.enabled and _is_old(run, run.context.thinking_cursor)


@jitable
def apply(run: Run, step: Step) -> None:
    context = run.context
    before, edited = context.tokens, context.rounds
    while _is_old(run, context.thinking_cursor):
        if drop_thinking(run, context.thinking_cursor, before, API_THINKING):
            edited = min(edited, context.thinking_cursor)
        context.thinking_cursor += 1
    if context.tokens < before:
        break_at(run, step, edited)
        log_event(run, step, API_THINKING, OK, before, 0)
