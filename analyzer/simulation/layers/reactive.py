"""Once for each refused prompt: set the newest rounds aside, summarise the rest, and retry.

Its existence is documented, and its direction inferred.
"""

from analyzer.simulation.context import round_tokens
from analyzer.simulation.layers import compaction, summary
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, TOO_LONG, Step
from analyzer.simulation.state import Run
from analyzer.trace.codes import REACTIVE


@inlined
def due(run: Run) -> bool:
    return run.rules.reactive.enabled and not run.ledger.thrashed


@jitable
def apply(run: Run, step: Step) -> None:
    context, window = run.context, run.ledger.model_window
    room = min(window, summary.call_window(run)) - summary.INSTRUCTION_TOKENS
    size = summary.summary_tokens(run, step)
    cut, aside = context.rounds, 0
    while context.tokens - aside > room and cut > context.first_round and aside <= window:
        cut -= 1
        aside += round_tokens(run, cut)
    outcome = TOO_LONG
    if (
        context.tokens - aside <= room
        and compaction.size_after(run, step, cut, size + aside) <= window
    ):
        outcome = compaction.summarise(run, step, REACTIVE, cut, window)
    if outcome != OK:
        log_event(run, step, REACTIVE, outcome, context.tokens, window)
