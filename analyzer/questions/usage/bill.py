"""The recorded bill, split in each way that a user may ask for."""

from datetime import tzinfo
from functools import cached_property

import polars as pl

from analyzer.engine.records import MONEY_PER_USD
from analyzer.errors import UsageError
from analyzer.experiment import breaks
from analyzer.experiment.groups import thread_labels
from analyzer.experiment.totals import usd
from analyzer.experiment.workload import Workload
from analyzer.model.catalog import plain_name
from analyzer.model.splits import PERIODS, USAGE_SPLITS
from analyzer.questions.usage import charges
from analyzer.questions.usage.content import OWN_OUTPUT, RESULTS, Contents, contents
from analyzer.questions.usage.periods import block_labels, period_labels

LISTED = 20


class Bill:
    def __init__(self, work: Workload, zone: tzinfo | None) -> None:
        self.work, self.zone = work, zone
        self.steps = charges.priced_steps(work)
        self.ledger = charges.ledger(work, self.steps)
        self.total_usd = usd(self.ledger["cost"].sum())
        self.estimated_usd = usd(self.ledger["cost"].filter(self.ledger["estimated"]).sum())

    @cached_property
    def contents(self) -> Contents:
        return contents(self.work.trace, self.steps)

    @cached_property
    def period(self) -> list[str]:
        """The first day and the last, if the transcripts have times."""
        times = self.steps["billed", "is_request", "time_ms"].filter(
            "billed", "is_request", pl.col("time_ms") > 0
        )["time_ms"]
        ends = pl.Series([times.min(), times.max()], dtype=pl.Int64).drop_nulls()
        return period_labels(ends, "day", self.zone).to_list()

    @cached_property
    def breaks(self) -> pl.DataFrame:
        return breaks.by_cause(breaks.list_breaks(self.work, self.steps))

    def split(self, by: str) -> pl.DataFrame:
        """Periods in order, and anything else costliest first."""
        if by not in USAGE_SPLITS:
            raise UsageError(f"Usage can be split by {', '.join(USAGE_SPLITS)}; not by {by!r}.")
        rows = (
            self._by_content if by == "content" else self.ledger.with_columns(group=self.labels(by))
        )
        sums = _in_usd(rows.group_by("group").agg(pl.sum("cost"))).filter(pl.col("cost_usd") != 0)
        sums = sums.with_columns(share=pl.col("cost_usd") / (self.total_usd or 1))
        return sums.sort("group") if by in PERIODS else _costliest(sums)

    def labels(self, by: str) -> pl.Series:
        """For each row of the ledger."""
        if by == "block":
            accounts = self._accounts().gather(self.ledger["thread"])
            return block_labels(self.ledger["time_ms"], accounts, self.zone)
        if by in PERIODS:
            return period_labels(self.ledger["time_ms"], by, self.zone)
        if by == "charge":
            return self.ledger["charge"]
        if by == "model":
            models = self.ledger["model"]
            return models.replace({each: plain_name(each) or "unknown" for each in models.unique()})
        return pl.Series(thread_labels(self.work.trace.threads, by)).gather(self.ledger["thread"])

    def _accounts(self) -> pl.Series:
        """For each thread, its agent and person, as far as they tell it from other threads."""
        labels = (thread_labels(self.work.trace.threads, by) for by in ("agent", "person"))
        telling = [each for each in labels if len(set(each)) > 1]
        threads = range(self.work.trace.threads.height)
        return pl.Series([" ".join(each[thread] for each in telling) for thread in threads])

    @cached_property
    def _by_content(self) -> pl.DataFrame:
        apart = (charges.OUTPUT, charges.SUMMARY_CALLS, charges.SIDE_CALLS, charges.FEES)
        uncarried = self.ledger.filter(pl.col("charge").is_in(apart)).select(
            group=pl.col("charge").replace({charges.OUTPUT: OWN_OUTPUT}), cost="cost"
        )
        return pl.concat([self._items["group", "cost"], uncarried]).group_by("group").sum()

    @cached_property
    def _items(self) -> pl.DataFrame:
        # In integers, so that the order of the rows cannot change a sum.
        return self.contents.items.with_columns(pl.col("cost", "tokens").round().cast(pl.Int64))

    @cached_property
    def _results(self) -> pl.DataFrame:
        """One that a compaction kept counts once."""
        entries = self._items.filter(pl.col("result").is_not_null()).sort("step")
        results = entries.group_by("result").agg(
            pl.first("step", "group", "file", "tokens"), pl.sum("cost")
        )
        return results.filter(pl.col("cost") > 0)

    def costliest_results(self) -> pl.DataFrame:
        top = self._results.sort("cost", "result", descending=[True, False]).head(LISTED)
        steps = self.steps[top["step"]]
        return _in_usd(top).select(
            pl.col("group").str.strip_prefix(RESULTS).alias("tool"),
            "file",
            "tokens",
            "cost_usd",
            thread=self.work.trace.threads["name"].gather(steps["thread"]),
            request=steps["message_id"],
        )

    def costliest_files(self) -> pl.DataFrame:
        named = self._results.filter(pl.col("file") != "").group_by("file")
        sums = named.agg(pl.sum("tokens", "cost"), results=pl.len().cast(pl.Int64))
        return _costliest(_in_usd(sums)).head(LISTED)


def _in_usd(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(cost_usd=pl.col("cost") / MONEY_PER_USD).drop("cost")


def _costliest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("cost_usd", rows.columns[0], descending=[True, False])
