"""Repeats what the recording did, at its recorded size.

The `recorded` policy repeats everything. Any other repeats only the person's own compactions, and
only while no setting would have changed what they left.
"""

from analyzer.policy.settings import RECORDED
from analyzer.simulation import cache, growth
from analyzer.simulation.layers import compaction, summary
from analyzer.simulation.ledger import bill_overhead, count_failure, log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import FAILED, OK, TOO_LONG, Step
from analyzer.simulation.state import Run
from analyzer.trace import codes


@inlined
def due(step: Step) -> bool:
    return step.recorded_layer != codes.NO_LAYER or step.failures > 0 or step.refusals > 0


@inlined
def stands(run: Run, layer: int) -> bool:
    """Whether this policy repeats the recorded events of `layer`."""
    rules = run.rules
    by_hand = layer == codes.MANUAL and rules.manual.enabled and rules.manual_as_recorded
    return by_hand or rules.replay.mode == RECORDED


@jitable
def apply(run: Run, step: Step) -> None:
    if run.rules.replay.mode == RECORDED:
        _repeat_failures(run, step)
    if step.recorded_compactions:
        growth.discount_rereading(run, step)
    if (
        step.recorded_layer == codes.NO_LAYER
        or not stands(run, step.recorded_layer)
        or step.planned
    ):
        return
    before = run.context.tokens
    target = max(0, step.prompt + run.rules.window.prefix_change_tokens)
    if step.recorded_compactions:
        # With no request after it, nothing recorded what a compaction left.
        _repeat_compaction(run, step, min(target, before) if step.is_request else before)
    elif step.is_request:
        growth.shrink(run, max(0, before - target), 0, False)
        cache.break_to(run, cache.UNEDITED, codes.CLEARING)
        log_event(run, step, step.recorded_layer, OK, before, 0)
    run.ledger.reproduced, run.ledger.uncounted = True, 0


@jitable
def _repeat_compaction(run: Run, step: Step, target: int) -> None:
    context, layer = run.context, step.recorded_layer
    before, cut = context.tokens, summary.kept_from(run)
    size = step.recorded_summary or summary.summary_tokens(run, step)
    seconds = 0 if layer == codes.IDLE else step.recorded_seconds or summary.wait_seconds(run, step)
    if step.call_logged:
        bill_overhead(run, step, 0, seconds)
    else:
        sent = summary.tokens_before(run, cut) + summary.INSTRUCTION_TOKENS
        cached = context.cached if layer == codes.IDLE else cache.readable(run, step)
        summary.bill(run, step, sent, cached, size + summary.draft_tokens(run, step), seconds)
    compaction.rebuild(run, step, layer, cut, size)
    run.ledger.correction = target - context.tokens
    growth.resize(run, target)
    cache.break_to(run, cache.UNEDITED, codes.COMPACTION)
    run.ledger.streak = 0
    for _ in range(step.recorded_compactions):
        log_event(run, step, layer, OK, before, 0)
        before = context.tokens


@jitable
def _repeat_failures(run: Run, step: Step) -> None:
    tokens = run.context.tokens
    for _ in range(step.failures):
        count_failure(run, step)
        log_event(run, step, codes.AUTO, FAILED, tokens, 0)
    for _ in range(step.refusals):
        log_event(run, step, codes.WINDOW, TOO_LONG, tokens, run.ledger.model_window)
    if step.billed:
        run.totals.calls_wasted += step.failures + step.refusals
        run.totals.blocked_requests += step.refusals
