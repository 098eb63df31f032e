"""Drops the oldest tool rounds, at no API cost, before any other layer looks.

A stand-in: in the client the model names what to drop. Here, above a share of the effective
window, whole rounds go until a lower share is reached. Human text and the newest rounds stay.
"""

from analyzer.codes import SNIP
from analyzer.simulation.cache import break_at
from analyzer.simulation.context import client_count, drop_round
from analyzer.simulation.layers.clearing import void_later_thinking
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run) -> bool:
    rules = run.rules.snip
    return rules.enabled and client_count(run) * 100 > run.ledger.effective * rules.trigger_percent


@inlined
def apply(run: Run, step: Step) -> None:
    context, rules, effective = run.context, run.rules.snip, run.ledger.effective
    before, edited = context.tokens, context.rounds
    index = max(context.snip_cursor, context.first_round)
    target = effective * rules.target_percent // 100
    while index < context.rounds - rules.keep_rounds and client_count(run) > target:
        if run.work.rounds[index].result_count and drop_round(run, index, SNIP, True):
            edited = min(edited, index)
        index += 1
    context.snip_cursor = index
    if context.tokens < before:
        void_later_thinking(run, step, edited, SNIP)
        break_at(run, step, edited)
        log_event(run, step, SNIP, OK, before, effective * rules.trigger_percent // 100)
