"""What is needed again after it was dropped, and what fetching it costs.

A call needs again a file that it touches, or the result of the same call made earlier. The agent
had that in the recording, so one that has lost it is taken to fetch it anew. After a summary the
calibrated re-reading stands for this, which predicts real compactions better.
"""

from analyzer.engine.primitives import inlined
from analyzer.engine.records import Result, Step
from analyzer.engine.state import HeldResult, Run
from analyzer.model.codes import EDIT, FIRST_USER_LAYER, NO_LAYER, RECORDING, SKILL


@inlined
def holder_of(run: Run, subject: int) -> int:
    """The held result that last showed a file or call, or -1."""
    index = run.work.subjects[subject].holder - 1 if subject >= 0 else -1
    if not 0 <= index < run.context.results:
        return -1
    source = run.results[run.work.held[index].source]
    # After a rewind the slot may hold something else.
    return index if source.subject == subject else -1


@inlined
def note_need(run: Run, step: Step, result: Result, held: HeldResult) -> None:
    """`held` is about to join the context. It grows by what had to be fetched for it."""
    context = run.context
    index = holder_of(run, result.subject)
    if index >= 0 and result.use != SKILL:
        holder = run.work.held[index]
        restored = holder.restored_by > 0 and holder.restored_by == context.compaction_id
        live = holder.dropped_by == NO_LAYER
        shrunk = holder.cut_by >= FIRST_USER_LAYER  # the part that it cut is lost
        if (live and not shrunk) or restored:
            if result.use == EDIT:
                return  # an edit shows too little to take over from what is held
        elif holder.dropped_by != RECORDING:
            run.totals.needed_again += step.billed
            rules = run.rules.refetch
            if rules.enabled and (index >= context.lru_start or rules.summarised):
                lost = max(0, holder.shown - holder.tokens) if live else holder.shown
                run.totals.refetched_tokens += lost * step.billed
                held.tokens += lost
                held.rough += lost * 100 // step.count_percent
            if result.use == EDIT:
                held.shown = holder.shown
    if result.subject >= 0:
        run.work.subjects[result.subject].holder = context.results + 1
