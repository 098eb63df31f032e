"""Packs a trace into the engine's tables."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from analyzer.running.tables import Table, blank_table, dtype_of
from analyzer.running.tariffs import Tariffs
from analyzer.simulation.prices import price
from analyzer.simulation.records import MONEY_PER_USD, Bill, Result, Step, Thread
from analyzer.simulation.state import FIRST_SNAPSHOT, OPENING
from analyzer.trace.build import Trace
from analyzer.trace.expressions import of_parent


@dataclass(frozen=True)
class Packed:
    threads: Table
    steps: Table
    results: Table
    bills: Table
    passes: pl.DataFrame  # the trace's, with `cost`, which includes the `fee` for searches


def message_keys(message_ids: pl.Series) -> pl.Series:
    """Negative, so that one list can hold both these and request numbers."""
    return -1 - (message_ids.hash() // 4).cast(pl.Int64)


def pack(trace: Trace, tariffs: Tariffs) -> Packed:
    tools = [name for name, _ in trace.tools]
    has_file = pl.col("file") != ""
    repeated = (pl.col("call_key") != 0) & (pl.len().over("thread", "call_key") > 1)
    # A file's key is even and a call's odd, so the two never meet.
    subject = (
        pl.when(has_file)
        .then(2 * pl.col("file").rank("dense").cast(pl.Int64))
        .when(repeated)
        .then("call_key")
    )
    results = trace.results.with_columns(
        tool=pl.col("tool").cast(pl.Enum(tools)).to_physical(), has_file=has_file, subject=subject
    ).with_columns(
        (pl.col("subject").rank("dense").over("thread").cast(pl.Int64) - 1).fill_null(-1)
    )
    passes = _priced(trace.passes, tariffs)
    bills = _bills(passes)
    steps = _in_replay_order(trace.steps).with_columns(
        call_bill=_bill_of("step", bills.filter("summary")),
        count_percent=(pl.col("count_ratio") * 100).round().cast(pl.Int64),
        key=message_keys(trace.steps["message_id"]),
        tariff=tariffs.of_requests(trace.steps),
        fit="thread",
        first_result=pl.col("result_count").cum_sum().over("thread") - pl.col("result_count"),
        messages=pl.col("human_turn").cast(pl.Int64) + pl.col("has_text"),
    )
    extents = steps.group_by("thread", maintain_order=True).agg(
        first_step=pl.first("step"),
        steps=pl.len(),
        results=pl.sum("result_count"),
        snapshots=((pl.col("rewind_to") > 0) | (pl.col("save_as") > 0)).sum(),
        ratio=pl.first("ratio"),
    )
    subjects = results.group_by("thread").agg(subjects=pl.max("subject") + 1)
    threads = (
        trace.threads.join(extents, on="thread", maintain_order="left")
        .join(subjects, on="thread", how="left", maintain_order="left")
        .with_columns(
            pl.col("subjects").fill_null(0),
            number="thread",
            first_result=pl.col("results").cum_sum() - pl.col("results"),
            listing=pl.min_horizontal(pl.col("listing_tokens") * pl.col("ratio"), "prefix"),
            side_bill=_bill_of("thread", bills.filter(~pl.col("summary"))),
            salt=pl.Series([zlib.crc32(name.encode()) >> 1 for name in trace.threads["name"]]),
        )
    )
    no_bill = blank_table(Bill, 1)
    return Packed(
        _table(Thread, threads),
        _table(Step, steps),
        _table(Result, results),
        np.concatenate([no_bill, _table(Bill, bills)]),
        passes,
    )


def _bills(passes: pl.DataFrame) -> pl.DataFrame:
    """One for each compaction's calls, and one for each thread's other passes."""
    place = ("summary", "thread", pl.when("summary").then("step").alias("step"))
    sums = passes.group_by(place).agg(pl.sum(*dtype_of(Bill).names or ()))
    return sums.sort("summary", "thread", "step").with_row_index("bill", 1)


def _bill_of(column: str, bills: pl.DataFrame) -> pl.Expr:
    return pl.col(column).replace_strict(
        dict(bills[column, "bill"].rows()), default=0, return_dtype=pl.Int64
    )


def _in_replay_order(steps: pl.DataFrame) -> pl.DataFrame:
    """Depth first, so that every rewind is to an ancestor even where the person went back to an
    abandoned branch. The engine keeps the context of only those requests that one returns to."""
    parents, seqs = steps["parent"].to_numpy(), steps["seq"].to_numpy()
    following, follows = seqs + 1, np.arange(steps.height) - 1
    forks = steps.filter(pl.col("seq") > 0, pl.col("parent") != pl.col("step") - 1)["thread"]
    spans = steps.filter(pl.col("thread").is_in(forks.to_list())).group_by("thread")
    for _, first, length in spans.agg(pl.min("step"), pl.len()).rows():
        children: dict[int, list[int]] = defaultdict(list)
        for step in reversed(range(first, first + length)):
            children[parents[step]].append(step)
        order, waiting = [], children[-1]
        while waiting:
            order.append(waiting.pop())
            waiting += children[order[-1]]
        following[order], follows[order[1:]] = [*seqs[order[1:]], length], order[:-1]
    rewinds = (pl.col("seq") > 0) & (pl.col("parent") != pl.Series(follows))
    revisited = pl.col("step").is_in(steps.filter(rewinds)["parent"].to_list())
    slot = revisited.cum_sum().over("thread").cast(pl.Int64) - 1 + FIRST_SNAPSHOT
    steps = steps.with_columns(next=following, save_as=pl.when(revisited).then(slot).otherwise(0))
    target = pl.when(pl.col("parent") >= 0).then(of_parent("save_as")).otherwise(OPENING)
    return steps.with_columns(rewind_to=pl.when(rewinds).then(target).otherwise(0))


def _table(record: type, frame: pl.DataFrame) -> Table:
    """Fields that the frame lacks are left 0, to be set for each job."""
    table = blank_table(record, frame.height)
    for name in set(table.dtype.names or ()) & set(frame.columns):
        table[name] = frame[name].to_numpy()
    return table


def _priced(passes: pl.DataFrame, tariffs: Tariffs) -> pl.DataFrame:
    usage = passes["input", "write", "write_1h", "read", "output"].rows()
    numbers = tariffs.of_requests(passes).to_list() if usage else []
    # A call's share of a running total may pass the window, which the call itself did not.
    terms = [
        replace(tariff, long_above=0) if window <= tariff.long_above else tariff
        for tariff, window in zip(
            map(tariffs.rows.__getitem__, numbers), passes["model_window"], strict=True
        )
    ]
    costs = [price(tariff, *row) for tariff, row in zip(terms, usage, strict=True)]
    fees = [
        searches and round(searches * tariffs.catalog[model].search * MONEY_PER_USD)
        for model, searches in passes["model", "searches"].rows()
    ]
    return passes.with_columns(fee=pl.Series(fees, dtype=pl.Int64)).with_columns(
        cost=pl.Series(costs, dtype=pl.Int64) + pl.col("fee"), requests="responses"
    )
