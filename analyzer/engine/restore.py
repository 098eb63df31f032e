"""What comes back after a compaction.

Reported: the most recently used files, the plan, unfinished calls and the skills in use. The
client reads each file afresh, so its whole size counts however little of it the agent had read.
Measured: a file over the limit comes back as a mere mention, not cut short.
"""

from analyzer.engine.loss import holder_of
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import Result
from analyzer.engine.state import Run
from analyzer.model.codes import NO_LAYER, PLAN, SHELL, SKILL
from analyzer.model.rules import SKIP

TOKENS_PER_MEGABYTE = 250_000


@inlined
def note_use(run: Run, result: Result) -> None:
    """Note what a result that is about to be held means for a later compaction."""
    context = run.context
    if not result.answered:
        context.unfinished += result.call_tokens
    if result.use == PLAN:
        context.plan = result.whole_tokens
    if result.use == SKILL and holder_of(run, result.subject) < 0:
        context.skills += min(result.whole_tokens, run.rules.restore.skill_tokens)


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
    run.status.scans += 1
    tokens = picked = entries = remembered = 0
    for index in range(context.results - 1, context.lru_start - 1, -1):
        result = run.results[run.work.held[index].source]
        if not result.has_file or result.use == SKILL:
            continue
        file = run.work.subjects[result.subject]
        if file.seen_by == run.status.scans:
            continue
        file.seen_by = run.status.scans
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
