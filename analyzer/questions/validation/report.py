"""All the checks together, overall and by model and client version."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from analyzer.experiment import breaks
from analyzer.experiment.totals import recorded_requests, recorded_totals, spend, usd
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.policy import Policy
from analyzer.questions.validation import aftermath, reads, triggers

SCORES = {
    "triggers": triggers.score_triggers,
    "after_compaction": aftermath.score_aftermath,
    "rereading": aftermath.score_rereading,
    "cache_reads": reads.score_reads,
}


@dataclass(frozen=True)
class Validation:
    policy: Policy
    cases: dict[str, pl.DataFrame]  # by check
    in_force: pl.DataFrame
    breaks: pl.DataFrame
    break_summary: dict[str, Any]
    client_totals: dict[str, Any] | None

    def score(self, check: str) -> dict[str, Any]:
        return score(check, self.cases[check])

    def scores_by(self, check: str, column: str) -> pl.DataFrame:
        return self.cases[check].group_by(column).agg(**SCORES[check]()).sort(column)


def score(check: str, cases: pl.DataFrame) -> dict[str, Any]:
    return cases.select(**SCORES[check]()).row(0, named=True)


def validate(work: Workload, policy: Policy) -> Validation:
    work.check(policy)
    recorded = recorded_requests(work)
    cases = {
        "triggers": triggers.check_triggers(work, policy),
        "after_compaction": aftermath.check_aftermath(work, policy, recorded),
        "rereading": aftermath.check_rereading(work, policy),
        "cache_reads": reads.check_reads(work, policy),
    }
    found = breaks.list_breaks(work, recorded)
    comparable = int(recorded.filter("billed")["comparable"].sum())
    return Validation(
        policy,
        cases,
        triggers.triggers_over_time(work),
        found,
        _summarise_breaks(found, comparable),
        _client_totals(work, recorded),
    )


def _summarise_breaks(found: pl.DataFrame, comparable: int) -> dict[str, Any]:
    tokens = pl.col("tokens_rewritten")

    def share(causes: tuple[str, ...]) -> pl.Expr:
        named = tokens.filter(pl.col("cause").is_in(causes)).sum()
        return pl.when(tokens.sum() > 0).then(named / tokens.sum())

    return found.select(
        breaks=pl.len(),
        rate=pl.len() / max(1, comparable),
        unexpected_rate=(~pl.col("expected")).sum() / max(1, comparable),
        tokens_rewritten=tokens.sum(),
        named_share=share(codes.CAUSES[1:]),
        circumstantial_share=share(codes.CAUSES[codes.AFTER_COMMAND :]),
    ).row(0, named=True)


def _client_totals(work: Workload, recorded: pl.DataFrame) -> dict[str, Any] | None:
    """Where the client logged its own running cost: that, against our cost plus overhead."""
    threads = work.trace.threads
    if threads["client_cost_usd"].is_null().all():
        return None
    sessions = (
        threads.with_columns(spend=spend(recorded_totals(work, recorded)))
        .group_by("session", maintain_order=True)
        .agg(pl.max("client_cost_usd"), pl.sum("spend"))
        .drop_nulls()
    )
    return {
        "sessions": sessions.height,
        "client_usd": round(sum(sessions["client_cost_usd"].to_list()), 6),
        "analyze_usd": usd(sessions["spend"].sum()),
    }
