"""`/compact`: where the person typed it, at chosen requests, or at a human turn above a share.

`up_to` summarises what precedes a point and rewrites the tail. `from` summarises what follows it,
and the cached start of the conversation survives. Both are reported.
"""

from analyzer.codes import COMPACTION, MAIN, MANUAL
from analyzer.policy.kinds import UNSET
from analyzer.policy.settings import ALL, FROM
from analyzer.simulation.cache import break_to, readable
from analyzer.simulation.context import (
    client_count,
    conversation_tokens,
    drop_rounds,
    tail_start,
)
from analyzer.simulation.layers import compaction, memory, summary
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import OK, Step
from analyzer.simulation.state import Run


@inlined
def due(run: Run, step: Step) -> bool:
    rules = run.rules.manual
    if run.ledger.compacted:
        return False
    if step.planned or (rules.enabled and step.recorded_layer == MANUAL):
        return True
    if not rules.enabled or not step.is_request or run.thread.role != MAIN:
        return False
    entry = rules.at
    while run.lists[entry]:
        if run.lists[entry] == step.seq + 1 or run.lists[entry] == step.key:
            return True
        entry += 1
    return step.human_turn and rules.percent != UNSET and client_count(run) > _line(run)


@inlined
def _line(run: Run) -> int:
    return max(0, run.ledger.window * run.rules.manual.percent // 100)


@jitable
def apply(run: Run, step: Step) -> None:
    rules, line = run.rules.manual, _line(run)
    if rules.direction == ALL or step.planned or step.recorded_layer == MANUAL:
        if not step.instructed and memory.compact(run, step, line):
            return
        outcome = compaction.summarise(run, step, MANUAL, summary.kept_from(run), line)
    else:
        after_point = conversation_tokens(run.context) * (100 - rules.point_percent) // 100
        point = tail_start(run, after_point)
        if rules.direction == FROM:
            outcome = _summarise_from(run, step, min(point, run.context.rounds - 1), line)
        else:
            outcome = compaction.summarise(run, step, MANUAL, point, line)
    if outcome != OK:
        log_event(run, step, MANUAL, outcome, run.context.tokens, line)


@jitable
def _summarise_from(run: Run, step: Step, point: int, line: int) -> int:
    context = run.context
    before, kept = context.tokens, summary.tokens_before(run, point)
    size = min(summary.summary_tokens(run, step, 0), before - kept)
    seconds = summary.wait_seconds(run, step)
    outcome = summary.call(run, step, MANUAL, context.rounds, readable(run, step), size, seconds)
    if outcome == OK:
        drop_rounds(run, point, context.rounds, MANUAL)
        context.summary += size
        context.tokens += size
        compaction.settle(run, step)
        break_to(run, kept, COMPACTION)
        log_event(run, step, MANUAL, OK, before, line)
    return outcome
