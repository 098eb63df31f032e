"""Notes kept in the background, which replace old messages with no call at compaction time.

Reported, for the main thread. Each update is a model call that reads the cached context. How much
an update writes is assumed.
"""

from dataclasses import dataclass

from analyzer.engine import compaction
from analyzer.engine.context import round_tokens
from analyzer.engine.events import bill_overhead
from analyzer.engine.layer import Layer
from analyzer.engine.prices import price
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import Step
from analyzer.engine.state import Run
from analyzer.model.codes import MAIN, code_of
from analyzer.model.declaring import COUNT, TOKENS, setting, switch

SECTIONS = 9

CODE = code_of(__name__)
LAYER = Layer(
    "compacts",
    when="Notes are updated as the context grows, a call each",
    what="At a compaction, they and a tail replace the conversation, with no call",
    acts="after",
    reshapes=True,
    ordered=(("min_tokens", "max_tokens"),),
)


@dataclass(slots=True)
class Settings:
    enabled: bool = switch(False, "reported", "Keep notes, and compact to them with no call")
    min_tokens: int = setting(10_000, TOKENS, "reported", "The least tail that it keeps")
    min_messages: int = setting(5, COUNT, "reported", "The fewest text messages that it keeps")
    max_tokens: int = setting(40_000, TOKENS, "reported", "The most tail that it keeps")
    start_tokens: int = setting(10_000, TOKENS, "reported", "The context at which notes begin")
    update_tokens: int = setting(5_000, TOKENS, "reported", "Growth needed between updates")
    update_calls: int = setting(3, COUNT, "reported", "Tool calls needed between updates")
    written_tokens: int = setting(500, TOKENS, "assumed", "What each update writes", assumes=True)
    section_tokens: int = setting(2_000, TOKENS, "reported", "The limit on each of the 9 sections")
    notes_tokens: int = setting(12_000, TOKENS, "reported", "The limit on all the notes")


@dataclass(slots=True)
class State:
    """The notes, and how far the context had come at their last update."""

    tokens: int
    rounds: int
    grown: int
    results: int


@inlined
def due(run: Run, step: Step, rules: Settings) -> bool:
    context = run.context
    return (
        context.grown - context.memory.grown >= rules.update_tokens
        and context.results - context.memory.results >= rules.update_calls
        and context.tokens >= rules.start_tokens
        and run.thread.role == MAIN
    )


@inlined
def apply(run: Run, step: Step, rules: Settings) -> None:
    context, notes = run.context, run.context.memory
    plain = context.tokens - context.cached + notes.tokens + run.rules.summary.instruction_tokens
    cost = price(run.tariffs[step.tariff], plain, 0, 0, context.cached, rules.written_tokens)
    bill_overhead(run, step, cost, 0)
    limit = min(rules.notes_tokens, SECTIONS * rules.section_tokens)
    notes.tokens = min(notes.tokens + rules.written_tokens, limit)
    notes.rounds, notes.grown, notes.results = context.rounds, context.grown, context.results


@jitable
def compact(run: Run, step: Step, threshold: int) -> bool:
    """Compact to the notes and a tail, unless there are none or that would not be enough."""
    context, notes, rules = run.context, run.context.memory, run.rules.memory
    if not rules.enabled or not notes.tokens:
        return False
    cut, tail, messages = context.rounds, 0, 0
    while cut > context.first_round:
        noted = cut <= notes.rounds  # what the notes do not cover must stay
        tokens = round_tokens(run, cut - 1)
        enough = tail >= rules.min_tokens and messages >= rules.min_messages
        if noted and (enough or tail + tokens > rules.max_tokens):
            break
        cut, tail = cut - 1, tail + tokens
        if tokens:
            messages += run.steps[run.work.rounds[cut].step].messages
    size = compaction.size_after(run, step, cut, notes.tokens + tail)
    if size >= min(run.status.trigger, context.tokens):
        return False
    compaction.compact(run, step, CODE, cut, notes.tokens, threshold)
    return True
