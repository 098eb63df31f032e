"""The order of things: for each request, what the layers do before it is sent."""

from collections.abc import Sequence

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
from analyzer.simulation.primitives import copy_record, inlined, jitable
from analyzer.simulation.records import (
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
from analyzer.trace import codes


def replay_threads(
    threads: Sequence[Thread],
    steps: Sequence[Step],
    results: Sequence[Result],
    tariffs: Sequence[Tariff],
    fits: Sequence[Fit],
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
            run = Run(
                rules[policy][thread.profile],
                thread,
                work.contexts[LIVE],
                work.ledgers[LIVE],
                totals[policy][thread.group],
                logs[0],
                own_steps,
                own_results,
                tariffs,
                fits,
                lists,
                work,
                tallies[policy],
                events,
                own_usage,
            )
            _replay_thread(run)
            failed[policy][number] = run.ledger.failed


@inlined
def _replay_thread(run: Run) -> None:
    _begin(run)
    thread = run.thread
    if thread.logs_layer != codes.NO_LAYER and not recorded.stands(run, thread.logs_layer):
        return  # this call belonged to a compaction that has been undone
    _bill_side_passes(run.totals, thread)
    for index in range(len(run.steps)):
        _replay_step(run, run.steps[index])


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
def _bill_side_passes(totals: Totals, thread: Thread) -> None:
    totals.requests += thread.side_requests
    totals.input_tokens += thread.side_input
    totals.cache_write_tokens += thread.side_write
    totals.cache_read_tokens += thread.side_read
    totals.output_tokens += thread.side_output
    totals.cost += thread.side_cost


@inlined
def _replay_step(run: Run, step: Step) -> None:
    ledger = run.ledger
    if step.rewind_to:
        rewind(run, step.rewind_to)
    ledger.surviving, ledger.edit_cause = cache.UNEDITED, codes.UNEXPLAINED
    ledger.reproduced = ledger.compacted = False
    window.draw_lines(run, step)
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
        if step.recorded_layer == codes.AUTO and auto.due(run):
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
    if auto.due(run):
        auto.apply(run, step)
    if truncate.due(run):
        truncate.apply(run, step)
    if not window.fits(run):
        window.refuse(run, step)
        if reactive.due(run):
            reactive.apply(run, step)
