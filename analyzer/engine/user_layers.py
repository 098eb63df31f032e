"""The engine's side of a user's layers: it calls out to each, and does what that asks."""

from analyzer.engine import compaction
from analyzer.engine.cache import lapsed
from analyzer.engine.clearing import clear, finish_local
from analyzer.engine.context import tail_start
from analyzer.engine.events import log_event
from analyzer.engine.primitives import call_out, inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import LAYERS, NO_LAYER

FIRST_CODE = len(LAYERS)


@jitable
def apply(run: Run, step: Step) -> None:
    context, held = run.context, run.work.held
    while context.first_live < context.results and held[context.first_live].dropped_by != NO_LAYER:
        context.first_live += 1
    cold = int(run.status.has_sent and lapsed(run, step))
    for place in range(run.rules.user_layers):
        layer = call_out(
            run.log.callback,
            run.rules.number,
            place,
            run.thread.number,
            step.seq,
            context.tokens,
            cold,
        )
        if layer >= 0:
            _clear(run, step, FIRST_CODE + layer)
            _summarise(run, step, FIRST_CODE + layer)


@inlined
def _clear(run: Run, step: Step, layer: int) -> None:
    before, edited = run.context.tokens, run.context.rounds
    for mark in range(run.work.requests[0].marks):
        held = run.work.held[run.work.marks[mark]]
        edited = min(edited, held.round)
        clear(run, held, layer)
    if run.status.results_cleared:
        finish_local(run, step, layer, before, edited, 0)


@inlined
def _summarise(run: Run, step: Step, layer: int) -> None:
    keep_tokens = run.work.requests[0].keep_tokens
    if keep_tokens < 0 or run.status.compacted:
        return
    cut = tail_start(run, keep_tokens)
    if cut > run.context.first_round:
        outcome = compaction.summarise(run, step, layer, cut, 0)
        if outcome != OK:
            log_event(run, step, layer, outcome, run.context.tokens, 0)
