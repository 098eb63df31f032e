"""The engine's working state for one thread under one policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analyzer.policy.settings import Rules
from analyzer.simulation.records import (
    Bill,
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

# Slots in the tables of contexts and ledgers. Snapshots for rewinds follow.
LIVE, BLANK, OPENING, FIRST_SNAPSHOT = range(4)


@dataclass(slots=True)
class HeldRound:
    """What the context still holds of a round, apart from its results."""

    index: int
    step: int
    human: int
    reply: int
    thinking: int
    calls: int
    other: int
    first_result: int
    result_count: int
    turn: int  # the human turn that its reply belongs to
    blocks: int  # content blocks up to and including it
    dropped_by: int
    thinking_dropped_by: int


@dataclass(slots=True)
class HeldResult:
    index: int
    source: int
    round: int
    tokens: int
    counted: int
    dropped_by: int
    restored_by: int  # the compaction that attached its file again
    capped: bool
    local: bool  # live, and the micro layers may clear it
    server: bool  # live, and api_tools may clear it


@dataclass(slots=True)
class FileState:
    holder: int  # 1 + the held result that last showed its content
    seen_by: int  # the last scan of the LRU that met it


@dataclass(slots=True)
class Pool:
    """The live results that a kind of clearing may take."""

    cursor: int  # none lies before this
    count: int
    tokens: int
    counted: int


@dataclass(slots=True)
class Context:
    """All that a rewind returns to. `tokens` = prefix + summary + restored + what is held."""

    tokens: int
    prefix: int
    summary: int
    restored: int
    kept_human: int  # the part of `restored` that is human text
    first_round: int
    rounds: int
    results: int
    blocks: int
    turns: int
    local: Pool
    server: Pool
    snip_cursor: int
    thinking_cursor: int
    shrink_cursor: int
    lru_start: int
    plan: int
    skills: int
    unfinished: int
    carried: int
    notes: int
    notes_round: int
    growth_since_notes: int
    calls_since_notes: int
    compaction_id: int
    requests_since: int
    same_turn: bool  # no human turn has begun since the compaction
    reasoning: int
    earlier_reasoning: int  # the part from earlier turns
    reread_balance: int  # re-reading still to add or, if negative, to take out
    cached: int
    entries_from: int  # earlier requests' cache entries predate an edit
    rounds_journaled: int
    results_journaled: int


@dataclass(slots=True)
class Ledger:
    """What a rewind does not undo, and notes on the request in hand."""

    compactions: int
    scans: int
    streak: int
    refills: int
    unsent_ms: int  # the gaps of requests that were blocked
    has_sent: bool
    thrashed: bool
    failed: bool
    # The lines, which move only when the situation does.
    model_window: int
    window: int
    effective: int
    trigger: int
    # The request in hand.
    uncounted: int
    growth: int
    surviving: int  # the most that it can read from the cache, after edits
    edit_cause: int
    results_cleared: int
    correction: int
    overhead: int
    reproduced: bool
    compacted: bool


@dataclass(slots=True)
class Log:
    events: int  # may pass the table's length, which tells the caller to try a longer one


class Workspace(NamedTuple):
    """Scratch tables, large enough for any thread of the job."""

    contexts: Sequence[Context]
    ledgers: Sequence[Ledger]
    rounds: Sequence[HeldRound]
    held: Sequence[HeldResult]
    files: Sequence[FileState]
    round_journal: Sequence[HeldRound]
    result_journal: Sequence[HeldResult]


class Run(NamedTuple):
    """Everything that a layer may see."""

    rules: Rules
    thread: Thread
    context: Context
    ledger: Ledger
    totals: Totals
    log: Log
    steps: Sequence[Step]
    results: Sequence[Result]
    tariffs: Sequence[Tariff]
    fits: Sequence[Fit]
    bills: Sequence[Bill]
    lists: Sequence[int]
    work: Workspace
    tallies: Sequence[Tally]
    events: Sequence[Event]
    usage: Sequence[Usage]  # empty unless detail is wanted
