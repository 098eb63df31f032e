"""Counts and logs what the layers do. Copies of requests are replayed but never counted."""

from analyzer.codes import LAST_COMPACTING_LAYER
from analyzer.simulation.primitives import inlined
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def log_event(run: Run, step: Step, layer: int, outcome: int, before: int, threshold: int) -> None:
    """Record that `layer` took the context from `before` to what it is now."""
    context, ledger, totals = run.context, run.ledger, run.totals
    compacted = outcome == OK and layer <= LAST_COMPACTING_LAYER
    if step.billed:
        if outcome == OK:
            run.tallies[layer].fired += 1
            run.tallies[layer].freed += before - context.tokens
            totals.tokens_freed += before - context.tokens
            totals.compactions += compacted
        if run.log.events < len(run.events):
            event = run.events[run.log.events]
            event.step, event.layer, event.outcome = (
                run.thread.first_step + step.seq,
                layer,
                outcome,
            )
            event.tokens_before, event.tokens_after = before, context.tokens
            event.threshold, event.streak = threshold, ledger.streak
            event.compaction_id = ledger.compactions + 1 if compacted else 0
            event.previous_id, event.requests_since = context.compaction_id, context.requests_since
            event.results_cleared, event.correction = ledger.results_cleared, ledger.correction
            event.overhead = ledger.overhead
        run.log.events += 1
    ledger.results_cleared = ledger.correction = ledger.overhead = 0
    if compacted:
        ledger.compactions += 1
        context.compaction_id, context.requests_since = ledger.compactions, 0
        context.same_turn = True


@inlined
def bill_overhead(run: Run, step: Step, cost: int, seconds: int) -> None:
    if step.billed:
        run.totals.overhead += cost
        run.totals.wait_seconds += seconds


@inlined
def count_failure(run: Run, step: Step) -> None:
    """One more automatic attempt in a row has failed."""
    run.ledger.streak += 1
    if step.billed:
        totals = run.totals
        totals.longest_failure_streak = max(totals.longest_failure_streak, run.ledger.streak)


@inlined
def add_bill(run: Run, index: int) -> None:
    bill, totals = run.bills[index], run.totals
    totals.requests += bill.requests
    totals.input_tokens += bill.input
    totals.cache_write_tokens += bill.write
    totals.cache_read_tokens += bill.read
    totals.output_tokens += bill.output
    totals.cost += bill.cost
