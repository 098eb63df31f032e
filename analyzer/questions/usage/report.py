"""Where the tokens went: one split of the bill, or an overview."""

from datetime import date, tzinfo

import polars as pl
from msgspec.structs import replace

from analyzer.engine.records import MONEY_PER_USD
from analyzer.experiment.workload import Workload
from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.levers import REMARKS, REMEDIES, levers
from analyzer.questions.usage.periods import UNDATED
from analyzer.results.usage import Usage, UsageSeries

MOST_DAILY_BARS = 90


def usage(work: Workload, by: str | None, zone: tzinfo | None, charts: bool = False) -> Usage:
    bill = Bill(work, zone)
    found = Usage(
        by,
        bill.total_usd,
        bill.estimated_usd,
        bill.period,
        rows=None if by is None else bill.split(by),
        exhibits=_series(bill) if charts else None,
    )
    if by in (None, "content"):
        found = replace(found, results=bill.costliest_results(), files=bill.costliest_files())
    if by:
        return found
    remedy = pl.col("cause").replace_strict(REMEDIES | REMARKS, return_dtype=pl.String)
    return replace(
        found,
        worth_changing=levers(bill),
        by_content=bill.split("content"),
        by_charge=bill.split("charge"),
        by_model=bill.split("model"),
        cache_breaks=bill.breaks.with_columns(remedy=remedy),
    )


def _series(bill: Bill) -> UsageSeries:
    days = [date.fromisoformat(each) for each in bill.period]
    period = "week" if days and (days[-1] - days[0]).days >= MOST_DAILY_BARS else "day"
    dated = bill.ledger.with_columns(start=bill.labels(period)).filter(pl.col("start") != UNDATED)
    costs = {
        charge: pl.col("cost").filter(pl.col("charge") == charge).sum() / MONEY_PER_USD
        for charge in bill.split("charge")["group"]
    }
    threads = bill.steps.group_by("thread").agg(pl.sum("cost", "prompt"))
    thread = threads.sort("cost", "prompt", "thread")["thread"][-1]
    return UsageSeries(
        period,
        dated.group_by("start").agg(**costs).sort("start"),
        bill.work.trace.threads["name"][thread],
        bill.contents.over_time(thread),
    )
