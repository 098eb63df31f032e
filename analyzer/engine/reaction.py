"""The extra requests that an agent is assumed to make when it loses context.

They are billed and not replayed: each costs what its thread's average request does, overhead
included. What one more of each kind would cost is kept too, so another assumption needs no new run.
"""

from analyzer.engine.primitives import inlined
from analyzer.engine.state import Run


@inlined
def bill(run: Run) -> None:
    status, totals, rules = run.status, run.totals, run.rules.reaction
    spent = totals.cost + totals.overhead
    average = spent // max(1, totals.requests)
    per_compaction = average * totals.compactions
    per_result = average * status.results_lost
    totals.request_per_compaction += per_compaction
    totals.request_per_cleared_result += per_result
    totals.reaction += per_compaction * rules.per_compaction
    # The setting is in millionths. Two divisions keep the product within 64 bits.
    totals.reaction += per_result // 1_000 * rules.per_cleared_result // 1_000
