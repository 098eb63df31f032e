"""The API's `clear_thinking`: only the newest turns keep their thinking. Documented."""

from analyzer.engine.cache import break_at
from analyzer.engine.context import drop_thinking
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.clearing import ApiThinking

CODE = code_of(__name__)


@inlined
def _is_old(run: Run, index: int, rules: ApiThinking) -> bool:
    rounds = run.work.rounds
    newest_turn = rounds[run.context.rounds - 1].turn
    return rounds[index].turn <= newest_turn - rules.keep_turns


@inlined
def due(run: Run, step: Step, rules: ApiThinking) -> bool:
    return _is_old(run, run.context.thinking_cursor, rules)


@jitable
def apply(run: Run, step: Step, rules: ApiThinking) -> None:
    context = run.context
    before, edited = context.tokens, context.rounds
    while _is_old(run, context.thinking_cursor, rules):
        if drop_thinking(run, context.thinking_cursor, before, CODE):
            edited = min(edited, context.thinking_cursor)
        context.thinking_cursor += 1
    if context.tokens < before:
        break_at(run, step, edited)
        log_event(run, step, CODE, OK, before, 0)
