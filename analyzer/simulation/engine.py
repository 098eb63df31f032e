"""The order of things: for each request, what the layers do before it is sent."""

from collections.abc import Sequence

from analyzer import codes
from analyzer.policy.settings import Rules
from analyzer.simulation import cache, growth
from analyzer.simulation.context import client_count, rewind
from analyzer.simulation.layers import (
    api_thinking,
    api_tools,
    auto,
    collapse,
    idle,
    manual,
    memory,
    micro_cached,
    micro_size,
    micro_time,
    reactive,
    recorded,
    snip,
    truncate,
    window,
)
from analyzer.simulation.ledger import add_bill
from analyzer.simulation.primitives import copy_record, inlined, jitable
from analyzer.simulation.records import (
    Bill,
    Event,
    Fit,
    Result,
    Step,
    Tally,
    Tariff,
    Thread,
    Totals,
    Usage,
)
from analyzer.simulation.state import BLANK, LIVE, OPENING, Log, Run, Workspace


def replay_threads(
    threads: Sequence[Thread],
    steps: Sequence[Step],
    results: Sequence[Result],
    tariffs: Sequence[Tariff],
    fits: Sequence[Fit],
    bills: Sequence[Bill],
    lists: Sequence[int],
    rules: Sequence[Sequence[Rules]],
    work: Workspace,
    totals: Sequence[Sequence[Totals]],
    tallies: Sequence[Sequence[Tally]],
    failed: list[list[bool]],
    logs: Sequence[Log],
    events: Sequence[Event],
    usage: Sequence[Usage],
) -> None:
    """Replay each thread under each policy. The first index of every output is the policy."""
    for number in range(len(threads)):
        thread = threads[number]
        first, end = thread.first_step, thread.first_step + thread.steps
        own_steps, own_usage = steps[first:end], usage[first:end]
        own_results = results[thread.first_result : thread.first_result + thread.results]
        for policy in range(len(rules)):
            index = 0
            while index < thread.steps:
                run = Run(
                    rules[policy][own_steps[index].situation],
                    thread,
                    work.contexts[LIVE],
                    work.ledgers[LIVE],
                    totals[policy][thread.group],
                    logs[0],
                    own_steps,
                    own_results,
                    tariffs,
                    fits,
                    bills,
                    lists,
                    work,
                    tallies[policy],
                    events,
                    own_usage,
                )
                index = _replay_from(run, index)
            failed[policy][number] = work.ledgers[LIVE].failed


@inlined
def _replay_from(run: Run, index: int) -> int:
    """Go on while the same rules hold, and return the step at which they end."""
    thread, situation = run.thread, run.steps[index].situation
    if index == 0:
        _begin(run)
        if thread.logs_layer != codes.NO_LAYER and not recorded.stands(run, thread.logs_layer):
            return thread.steps  # this call belonged to a compaction that has been undone
        add_bill(run, thread.side_bill)
    window.draw_lines(run, run.steps[index])
    while index < thread.steps and run.steps[index].situation == situation:
        _replay_step(run, run.steps[index])
        index = run.steps[index].next
    return index


@jitable
def _begin(run: Run) -> None:
    work, context = run.work, run.context
    copy_record(work.contexts, LIVE, work.contexts, BLANK)
    copy_record(work.ledgers, LIVE, work.ledgers, BLANK)
    for file in range(run.thread.files):
        work.files[file].holder = work.files[file].seen_by = 0
    context.tokens = context.prefix = window.prefix_tokens(run)
    if run.thread.snapshots:
        copy_record(work.contexts, OPENING, work.contexts, LIVE)


@inlined
def _replay_step(run: Run, step: Step) -> None:
    ledger = run.ledger
    if step.rewind_to:
        rewind(run, step.rewind_to)
    ledger.surviving, ledger.edit_cause = cache.UNEDITED, codes.UNEXPLAINED
    ledger.reproduced = ledger.compacted = False
    growth.add_round(run, step)
    count = client_count(run)
    if run.thread.role != codes.SUMMARY_CALL:
        _apply_layers(run, step)
    if len(run.usage):
        usage = run.usage[step.seq]
        usage.prompt, usage.growth, usage.count = run.context.tokens, ledger.growth, count
        usage.trigger, usage.blocking_line = ledger.trigger, window.blocking_line(run)
    if step.is_request:
        if window.fits(run) or run.thread.role == codes.SUMMARY_CALL:
            cache.send(run, step)
            if run.rules.memory.enabled:
                memory.take_notes(run, step)
        else:
            window.block(run, step)
        run.context.requests_since += 1
        if step.human_turn or step.agent_turn:
            run.context.earlier_reasoning = run.context.reasoning
    if step.save_as:
        copy_record(run.work.contexts, step.save_as, run.work.contexts, LIVE)


@inlined
def _apply_layers(run: Run, step: Step) -> None:
    """Each layer's `due` says when, and its `apply` says what."""
    if recorded.due(step):
        recorded.apply(run, step)
    if idle.due(run, step):
        idle.apply(run, step)
    if manual.due(run, step):
        manual.apply(run, step)
    if not step.is_request:
        # Nothing shows that another request was coming, unless the client compacted for it.
        if step.recorded_layer == codes.AUTO and auto.due(run, step):
            auto.apply(run, step)
        return
    if snip.due(run):
        snip.apply(run, step)
    if micro_time.due(run, step):
        micro_time.apply(run, step)
    if micro_size.due(run):
        micro_size.apply(run, step)
    if micro_cached.due(run):
        micro_cached.apply(run, step)
    if api_thinking.due(run):
        api_thinking.apply(run, step)
    if api_tools.due(run):
        api_tools.apply(run, step)
    if collapse.due(run):
        collapse.apply(run, step)
    if auto.due(run, step):
        auto.apply(run, step)
    if truncate.due(run):
        truncate.apply(run, step)
    if not window.fits(run):
        window.refuse(run, step)
        if reactive.due(run):
            reactive.apply(run, step)
