"""Clears the oldest results once the context nears the trigger, if that frees enough.

Measured on 8 records from clients 2.1.12 to 2.1.22. The target and the minimum are in the
client's own count of results, characters / 4, which is what those records hold.
"""

from analyzer.codes import MICRO_SIZE
from analyzer.policy.settings import WARNING_TOKENS
from analyzer.simulation.context import client_count, stated_or
from analyzer.simulation.layers.clearing import clear, finish_local, oldest_local
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import Step
from analyzer.simulation.state import Run


@inlined
def _line(run: Run) -> int:
    return stated_or(run.rules.micro_size.trigger_tokens, run.ledger.trigger - WARNING_TOKENS)


@inlined
def due(run: Run) -> bool:
    rules, pool = run.rules.micro_size, run.context.local
    return (
        rules.enabled
        and pool.counted > rules.target_tokens
        and pool.count > rules.keep
        and client_count(run) >= _line(run)
    )


@jitable
def apply(run: Run, step: Step) -> None:
    rules, pool = run.rules.micro_size, run.context.local
    oldest = oldest_local(run)
    index, count, freed = oldest.index, 0, 0
    while count < pool.count - rules.keep and pool.counted - freed > rules.target_tokens:
        if run.work.held[index].local:
            count, freed = count + 1, freed + run.work.held[index].counted
        index += 1
    if freed >= rules.min_freed_tokens:
        before = run.context.tokens
        for _ in range(count):
            clear(run, oldest_local(run), MICRO_SIZE)
        finish_local(run, step, MICRO_SIZE, before, oldest.round, _line(run))
