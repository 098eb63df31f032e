"""Notes kept in the background, which replace old messages with no call at compaction time.

Reported, for the main thread. Each update is a model call that reads the cached context. How much
an update writes is assumed.
"""

from analyzer.codes import MAIN, MEMORY
from analyzer.simulation.context import round_tokens
from analyzer.simulation.layers import compaction
from analyzer.simulation.ledger import bill_overhead
from analyzer.simulation.prices import price
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import Step
from analyzer.simulation.state import Run

SECTIONS = 9


@inlined
def take_notes(run: Run, step: Step) -> None:
    context, rules = run.context, run.rules.memory
    if (
        context.growth_since_notes < rules.update_tokens
        or context.calls_since_notes < rules.update_calls
        or context.tokens < rules.start_tokens
        or run.thread.role != MAIN
    ):
        return
    plain = context.tokens - context.cached + context.notes + run.rules.summary.instruction_tokens
    cost = price(run.tariffs[step.tariff], plain, 0, 0, context.cached, rules.written_tokens)
    bill_overhead(run, step, cost, 0)
    limit = min(rules.notes_tokens, SECTIONS * rules.section_tokens)
    context.notes = min(context.notes + rules.written_tokens, limit)
    context.notes_round = context.rounds
    context.growth_since_notes = context.calls_since_notes = 0


@jitable
def compact(run: Run, step: Step, threshold: int) -> bool:
    """Compact to the notes and a tail, unless there are none or that would not be enough."""
    context, rules = run.context, run.rules.memory
    if not rules.enabled or not context.notes:
        return False
    cut, tail, messages = context.rounds, 0, 0
    while cut > context.first_round:
        noted = cut <= context.notes_round  # what the notes do not cover must stay
        tokens = round_tokens(run, cut - 1)
        enough = tail >= rules.min_tokens and messages >= rules.min_messages
        if noted and (enough or tail + tokens > rules.max_tokens):
            break
        cut, tail = cut - 1, tail + tokens
        if tokens:
            messages += run.steps[run.work.rounds[cut].step].messages
    size = compaction.size_after(run, step, cut, context.notes + tail)
    if size >= min(run.ledger.trigger, context.tokens):
        return False
    compaction.compact(run, step, MEMORY, cut, context.notes, threshold)
    return True
