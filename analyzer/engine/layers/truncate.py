"""A baseline: when the context passes the effective window, the oldest rounds go, unsummarised."""

from analyzer.engine.cache import break_messages
from analyzer.engine.context import drop_round
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.engine.thresholds import exceeds_share, for_log
from analyzer.model.codes import CLEARING, code_of
from analyzer.model.layers.clearing import Truncate

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: Truncate) -> bool:
    return exceeds_share(run.context.tokens, run.thresholds.effective, 100)


@jitable
def apply(run: Run, step: Step, rules: Truncate) -> None:
    context, effective = run.context, run.thresholds.effective
    before, target = context.tokens, rules.target_percent
    while (
        exceeds_share(context.tokens, effective, target)
        and context.first_round < context.rounds - 1
    ):
        drop_round(run, context.first_round, CODE, False)
        context.first_round += 1
    if context.tokens < before:
        break_messages(run, step, CLEARING)
        log_event(run, step, CODE, OK, before, for_log(run, effective))
