"""A baseline: when the context passes the effective window, the oldest rounds go, unsummarised."""

from analyzer.codes import CLEARING, TRUNCATE
from analyzer.simulation.cache import break_messages
from analyzer.simulation.context import drop_round
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run) -> bool:
    return run.rules.truncate.enabled and run.context.tokens > run.ledger.effective


@jitable
def apply(run: Run, step: Step) -> None:
    context, effective = run.context, run.ledger.effective
    before, target = context.tokens, effective * run.rules.truncate.target_percent // 100
    while context.tokens > target and context.first_round < context.rounds - 1:
        drop_round(run, context.first_round, TRUNCATE, False)
        context.first_round += 1
    if context.tokens < before:
        break_messages(run, step, CLEARING)
        log_event(run, step, TRUNCATE, OK, before, effective)
