"""A baseline: when the context passes the effective window, the oldest rounds go, unsummarised."""

from dataclasses import dataclass

from analyzer.engine.cache import break_messages
from analyzer.engine.context import drop_round
from analyzer.engine.events import log_event
from analyzer.engine.layer import Layer
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import CLEARING, code_of
from analyzer.model.declaring import PERCENT, setting, switch

CODE = code_of(__name__)
LAYER = Layer(
    "clears",
    when="Above the effective window",
    what="Drops the oldest rounds, with no summary",
    uses_window=True,
)


@dataclass(slots=True)
class Settings:
    enabled: bool = switch(False, "assumed", "Drop the oldest rounds to fit, with no summary")
    target_percent: int = setting(
        100, PERCENT, "assumed", "Drops down to this share of the effective window"
    )


@inlined
def due(run: Run, step: Step, rules: Settings) -> bool:
    return run.context.tokens > run.status.effective


@jitable
def apply(run: Run, step: Step, rules: Settings) -> None:
    context, effective = run.context, run.status.effective
    before, target = context.tokens, effective * rules.target_percent // 100
    while context.tokens > target and context.first_round < context.rounds - 1:
        drop_round(run, context.first_round, CODE, False)
        context.first_round += 1
    if context.tokens < before:
        break_messages(run, step, CLEARING)
        log_event(run, step, CODE, OK, before, effective)
