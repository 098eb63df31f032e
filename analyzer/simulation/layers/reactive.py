"""Once for each refused prompt: set the newest rounds aside, summarise the rest, and retry.

Measured.
"""

from analyzer.codes import REACTIVE
from analyzer.simulation.context import round_tokens
from analyzer.simulation.layers import compaction, summary
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, TOO_LONG, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run) -> bool:
    return run.rules.reactive.enabled and not run.ledger.thrashed


@jitable
def apply(run: Run, step: Step) -> None:
    context, window = run.context, run.ledger.model_window
    room = min(window, summary.call_window(run))
    cut = summary.kept_from(run)
    aside, sent = context.tokens - summary.tokens_before(run, cut), summary.sent_tokens(run, cut)
    while sent > room and cut > context.first_round and aside <= window:
        cut -= 1
        aside, sent = aside + round_tokens(run, cut), sent - round_tokens(run, cut)
    size = summary.summary_tokens(run, step, cut)
    outcome = TOO_LONG
    if sent <= room and compaction.size_after(run, step, cut, size + aside) <= window:
        outcome = compaction.summarise(run, step, REACTIVE, cut, window)
    if outcome != OK:
        log_event(run, step, REACTIVE, outcome, context.tokens, window)
