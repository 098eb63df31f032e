"""What the layers that clear tool results share: the result goes, and its call stays."""

from analyzer.simulation.cache import break_at
from analyzer.simulation.context import drop_result, drop_thinking
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import HeldResult, Run


@inlined
def oldest_local(run: Run) -> HeldResult:
    """The oldest result that a micro layer may clear. There must be one."""
    pool = run.context.local
    while not run.work.held[pool.cursor].local:
        pool.cursor += 1
    return run.work.held[pool.cursor]


@inlined
def clear(run: Run, held: HeldResult, layer: int) -> int:
    run.ledger.results_cleared += 1
    return drop_result(run, held.index, run.rules.micro.placeholder_tokens, layer)


@jitable
def finish_local(run: Run, step: Step, layer: int, before: int, edited: int, line: int) -> None:
    """The client has cleared results in its own history, from round `edited` on."""
    void_later_thinking(run, step, edited, layer)
    break_at(run, step, edited)
    log_event(run, step, layer, OK, before, line)


@inlined
def void_later_thinking(run: Run, step: Step, edited: int, layer: int) -> None:
    """From model 5.1 on, a client's edit to a result voids all the thinking after it."""
    if run.tariffs[step.tariff].edit_voids_thinking:
        for index in range(edited + 1, run.context.rounds):
            drop_thinking(run, index, run.context.tokens, layer)
