"""The recorded bill, split in each way that a user may ask for."""

from datetime import tzinfo
from functools import cached_property

import polars as pl

from analyzer.engine.records import MONEY_PER_USD
from analyzer.experiment import breaks
from analyzer.experiment.groups import thread_labels
from analyzer.experiment.scenario import API_PRICES, Prices
from analyzer.experiment.totals import usd
from analyzer.experiment.workload import Workload
from analyzer.model.catalog import plain_name
from analyzer.model.splits import CARRIED, PERIODS
from analyzer.questions.usage import charges
from analyzer.questions.usage.content import OWN_OUTPUT, RESULTS, Contents, contents
from analyzer.questions.usage.periods import block_labels, period_labels
from analyzer.questions.usage.prefix import costs_by_part

LISTED = 20


class Bill:
    def __init__(self, work: Workload, zone: tzinfo | None, prices: Prices = API_PRICES) -> None:
        self.work, self.zone, self.prices = work, zone, prices
        self.steps = charges.priced_steps(work, prices)
        sent = self.steps["billed"] & self.steps["is_request"]
        self._requests = self.steps["thread", "time_ms", "prompt"].filter(sent)
        self.ledger = charges.ledger(work, self.steps, prices)
        self.total_usd = usd(self.ledger["cost"].sum())
        self.estimated_usd = usd(self.ledger["cost"].filter(self.ledger["estimated"]).sum())

    @cached_property
    def contents(self) -> Contents:
        return contents(self.work.trace, self.steps)

    @cached_property
    def period(self) -> list[str]:
        """The first day and the last, if the transcripts have times."""
        times = self._requests.filter(pl.col("time_ms") > 0)["time_ms"]
        ends = pl.Series([times.min(), times.max()], dtype=pl.Int64).drop_nulls()
        return period_labels(ends, "day", self.zone).to_list()

    @cached_property
    def breaks(self) -> pl.DataFrame:
        return breaks.list_breaks(self.work, self.steps, self.prices)

    def split(self, by: str, then: str | None = None) -> pl.DataFrame:
        """The cost by group. Periods are in order, and other groups costliest first. `then` splits
        each group again, by `subgroup`."""
        splits = {"group": by} | ({"subgroup": then} if then else {})
        carried = next((each for each in splits.values() if each in CARRIED), None)
        rows = self.carried(carried) if carried else self.ledger
        labels = {
            column: rows["group"] if each == carried else self.labels(each, rows)
            for column, each in splits.items()
        }
        sums = rows.select("cost", **labels).group_by(*splits).agg(pl.sum("cost"))
        order = []
        for column, each in splits.items():
            costliest_first = -pl.sum("cost").over(*{"group", column})
            order += [pl.col(column)] if each in PERIODS else [costliest_first, pl.col(column)]
        sums = _in_usd(sums.filter(pl.col("cost") != 0).sort(order))
        return sums.with_columns(share=pl.col("cost_usd") / (self.total_usd or 1))

    def sessions(self) -> pl.DataFrame:
        """Each session's date, project, model and peak context. `group` is the session's id."""
        threads = self.work.trace.threads
        facts = self._requests.group_by("thread").agg(
            start=pl.col("time_ms").replace(0, None).min(), peak=pl.max("prompt")
        )
        labels = {by: self.labels(by, facts) for by in ("session", "project")}
        models = pl.Series(thread_labels(threads, "model")).gather(facts["thread"])
        sessions = (
            facts.with_columns(**labels, model=models)
            .sort("thread")  # a session's main thread comes first
            .group_by(group="session")
            .agg(pl.min("start"), pl.first("project", "model"), peak_context_tokens=pl.max("peak"))
        )
        days = period_labels(sessions["start"].fill_null(0), "day", self.zone)
        return sessions.select("group", days.alias("date"), pl.exclude("group", "start"))

    def labels(self, by: str, rows: pl.DataFrame | None = None) -> pl.Series:
        """The group of each row of the ledger. A split of whole threads can label other `rows`."""
        if by == "block":
            accounts = self.accounts.gather(self.ledger["thread"])
            return block_labels(self.ledger["time_ms"], accounts, self.zone)
        if by in PERIODS:
            return period_labels(self.ledger["time_ms"], by, self.zone)
        if by == "charge":
            return self.ledger["charge"]
        if by == "model":
            models = self.ledger["model"]
            return models.replace({each: plain_name(each) or "unknown" for each in models.unique()})
        threads = (self.ledger if rows is None else rows)["thread"]
        return pl.Series(thread_labels(self.work.trace.threads, by)).gather(threads)

    @cached_property
    def accounts(self) -> pl.Series:
        """A label for each thread's account: its agent and its person, where those vary."""
        labels = (thread_labels(self.work.trace.threads, by) for by in ("agent", "person"))
        telling = [each for each in labels if len(set(each)) > 1]
        threads = range(self.work.trace.threads.height)
        return pl.Series([" ".join(each[thread] for each in telling) for thread in threads])

    def carried(self, by: str) -> pl.DataFrame:
        """`thread`, `group` and `cost`, by content or by part of the prefix."""
        if by == "prefix":
            return costs_by_part(self.work.trace, self.contents)
        apart = (charges.OUTPUT, charges.SUMMARY_CALLS, charges.SIDE_CALLS, charges.FEES)
        uncarried = self.ledger.filter(pl.col("charge").is_in(apart)).select(
            "thread", group=pl.col("charge").replace({charges.OUTPUT: OWN_OUTPUT}), cost="cost"
        )
        threads = self.steps["thread"].gather(self._items["step"])
        return pl.concat([self._items.select(threads, "group", "cost"), uncarried])

    @cached_property
    def _items(self) -> pl.DataFrame:
        # In integers, so that the order of the rows cannot change a sum.
        return self.contents.items.with_columns(pl.col("cost", "tokens").round().cast(pl.Int64))

    @cached_property
    def _results(self) -> pl.DataFrame:
        """What each tool result cost to carry. A result that a compaction kept is listed once."""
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
