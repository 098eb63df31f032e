"""Clears the oldest results once the context nears the trigger, if that frees enough.

Measured on 8 records from clients 2.1.12 to 2.1.22. The target and the minimum are in the
client's own count of results, characters / 4, which is what those records hold.
"""

from analyzer.engine.clearing import clear, finish_local, oldest_local
from analyzer.engine.context import client_count, stated_or
from analyzer.engine.layers import auto
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.clearing import TWO_TURNS, UNSENT, MicroSize
from analyzer.model.rules import WARNING_TOKENS

CODE = code_of(__name__)


@inlined
def _threshold(run: Run, rules: MicroSize) -> int:
    return stated_or(rules.trigger_tokens, run.status.trigger - WARNING_TOKENS)


@inlined
def due(run: Run, step: Step, rules: MicroSize) -> bool:
    pool = run.context.local
    return (
        pool.rough > rules.target_tokens
        and pool.count > rules.keep
        and client_count(run) >= _threshold(run, rules)
        and (step.human_turn or rules.spare != TWO_TURNS)
    )


@inlined
def _first_spared(run: Run, step: Step, rules: MicroSize) -> int:
    """The index of the first result that the `spare` setting protects."""
    context = run.context
    if rules.spare == UNSENT and not step.human_turn:
        return context.results - step.result_count
    if rules.spare == TWO_TURNS:
        index = context.rounds - 1
        while index > 0 and run.work.rounds[index - 1].turn >= context.turns - 2:
            index -= 1
        return run.work.rounds[index].first_result
    return context.results


@jitable
def apply(run: Run, step: Step, rules: MicroSize) -> None:
    if rules.after_auto and run.rules.auto.enabled and auto.due(run, step, run.rules.auto):
        auto.apply(run, step, run.rules.auto)
    if run.context.local.count:
        _clear_oldest(run, step, rules)


@jitable
def _clear_oldest(run: Run, step: Step, rules: MicroSize) -> None:
    pool = run.context.local
    oldest = oldest_local(run)
    index, count, freed = oldest.index, 0, 0
    counted, clearable = pool.rough, pool.count - rules.keep
    for spared in range(_first_spared(run, step, rules), run.context.results):
        if run.work.held[spared].local:
            counted, clearable = counted - run.work.held[spared].rough, clearable - 1
    while count < clearable and counted - freed > rules.target_tokens:
        if run.work.held[index].local:
            count, freed = count + 1, freed + run.work.held[index].rough
        index += 1
    if count and freed >= rules.min_freed_tokens:
        before = run.context.tokens
        for _ in range(count):
            clear(run, oldest_local(run), CODE)
        finish_local(run, step, CODE, before, oldest.round, _threshold(run, rules))
