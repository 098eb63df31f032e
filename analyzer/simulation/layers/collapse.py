"""Summarises the oldest spans one at a time, in place of auto.

A stand-in: the two thresholds are reported, while the span and how far it shrinks are assumed.
Below the higher threshold the work is done in the background and nobody waits.
"""

from analyzer.codes import COLLAPSE, COMPACTION
from analyzer.simulation.cache import break_messages, readable
from analyzer.simulation.context import client_count, drop_rounds, round_tokens
from analyzer.simulation.layers import summary
from analyzer.simulation.layers.auto import breaker_holds
from analyzer.simulation.ledger import count_failure, log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def _line(run: Run) -> int:
    return run.ledger.effective * run.rules.collapse.commit_percent // 100


@inlined
def due(run: Run) -> bool:
    return run.rules.collapse.enabled and client_count(run) >= _line(run)


@jitable
def apply(run: Run, step: Step) -> None:
    if not breaker_holds(run, step):
        while due(run) and _collapse_span(run, step):
            pass


@jitable
def _collapse_span(run: Run, step: Step) -> bool:
    context, rules = run.context, run.rules.collapse
    # Once earlier summaries add up to a span, they are the oldest one.
    folded = context.summary if context.summary >= rules.span_tokens else 0
    span, end = folded, context.first_round
    while span < rules.span_tokens and end < context.rounds - 1:
        span, end = span + round_tokens(run, end), end + 1
    if not span:
        return False
    before, size = context.tokens, span * rules.keep_percent // 100
    waits = client_count(run) * 100 >= run.ledger.effective * rules.block_percent
    seconds = summary.wait_seconds(run, step) if waits else 0
    outcome = summary.call(run, step, COLLAPSE, end, readable(run, step), size, seconds)
    if outcome == OK:
        run.ledger.streak = 0
        drop_rounds(run, context.first_round, end, COLLAPSE)
        context.summary += size - folded
        context.tokens += size - folded
        break_messages(run, step, COMPACTION)
    else:
        count_failure(run, step)
    log_event(run, step, COLLAPSE, outcome, before, _line(run))
    return outcome == OK
