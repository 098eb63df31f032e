"""What comes back after a compaction, and the count of files that were needed again.

Reported: the most recently used files, the plan, unfinished calls and the skills in use. The
client reads each file afresh, so its whole size counts however little of it the agent had read.
Measured: a file over the limit comes back as a mere mention, not cut short.
"""

from analyzer.codes import EDIT, NO_LAYER, PLAN, RECORDING, SHELL, SKILL
from analyzer.policy.settings import SKIP
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import Result, Step
from analyzer.simulation.state import Run

TOKENS_PER_MEGABYTE = 250_000


@inlined
def note_use(run: Run, step: Step, result: Result) -> None:
    """Note what a result that is about to be held means for a later compaction."""
    context = run.context
    if not result.answered:
        context.unfinished += result.call_tokens
    if result.use == PLAN:
        context.plan = result.whole_tokens
    if result.file < 0:
        return
    file = run.work.files[result.file]
    holder = run.work.held[max(0, file.holder - 1)]
    # After a rewind the slot may be gone, or hold something else.
    known = 0 < file.holder <= context.results and run.results[holder.source].file == result.file
    if result.use == SKILL:
        if not known:
            context.skills += min(result.whole_tokens, run.rules.restore.skill_tokens)
    elif known:
        restored = holder.restored_by > 0 and holder.restored_by == context.compaction_id
        if holder.dropped_by == NO_LAYER or restored:
            if result.use == EDIT:
                return  # an edit shows too little to take over from what is held
        elif holder.dropped_by != RECORDING:
            run.totals.needed_again += step.billed
    file.holder = context.results + 1


@jitable
def attachments(run: Run, cut: int, compaction_id: int) -> int:
    """The tokens attached when the rounds before `cut` go. An id of 0 only asks how many."""
    context, rules = run.context, run.rules.restore
    tokens = rules.hook_tokens
    if rules.enabled:
        tokens += _files(run, cut, compaction_id) + context.plan + context.unfinished
        tokens += min(context.skills, rules.skill_budget_tokens)
    return tokens


@jitable
def _files(run: Run, cut: int, compaction_id: int) -> int:
    context, rules = run.context, run.rules.restore
    run.ledger.scans += 1
    tokens = picked = entries = remembered = 0
    for index in range(context.results - 1, context.lru_start - 1, -1):
        result = run.results[run.work.held[index].source]
        if result.file < 0 or result.use == SKILL:
            continue
        file = run.work.files[result.file]
        if file.seen_by == run.ledger.scans:
            continue
        file.seen_by = run.ledger.scans
        entries, remembered = entries + 1, remembered + result.whole_tokens
        evicted = (
            entries > rules.lru_entries or remembered > rules.lru_megabytes * TOKENS_PER_MEGABYTE
        )
        if evicted or picked == rules.files:
            break
        holder = run.work.held[file.holder - 1 if 0 < file.holder <= context.results else index]
        if holder.round >= cut and holder.dropped_by == NO_LAYER and result.use != SHELL:
            continue  # the kept tail still shows it
        picked += 1
        size = min(result.whole_tokens, rules.file_tokens)
        skipped = not rules.file_tokens or (size < result.whole_tokens and rules.oversize == SKIP)
        if not skipped and tokens + size <= rules.budget_tokens:
            tokens += size
            holder.restored_by = compaction_id or holder.restored_by
    return tokens
