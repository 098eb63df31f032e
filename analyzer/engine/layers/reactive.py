"""After a refusal: set the newest rounds aside, summarise the rest, retry once. Measured."""

from analyzer.engine import compaction, summary
from analyzer.engine.context import round_tokens
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, TOO_LONG, Step
from analyzer.engine.state import Run
from analyzer.engine.window import fits, refuse
from analyzer.model.codes import code_of
from analyzer.model.layers.compacting import Reactive

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: Reactive) -> bool:
    return not (fits(run) or run.status.thrashed)


@jitable
def apply(run: Run, step: Step, rules: Reactive) -> None:
    refuse(run, step)
    context, window = run.context, run.status.model_window
    room = min(window, summary.call_window(run))
    cut = summary.kept_from(run)
    aside, sent = context.tokens - summary.tokens_before(run, cut), summary.sent_tokens(run, cut)
    while sent > room and cut > context.first_round and aside <= window:
        cut -= 1
        aside, sent = aside + round_tokens(run, cut), sent - summary.sent_round(run, cut)
    size = summary.summary_tokens(run, step, cut)
    outcome = TOO_LONG
    if sent <= room and compaction.size_after(run, step, cut, size + aside) <= window:
        outcome = compaction.summarise(run, step, CODE, cut, window)
    if outcome != OK:
        log_event(run, step, CODE, outcome, context.tokens, window)
