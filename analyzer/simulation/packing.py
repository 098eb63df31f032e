"""Packs a trace into the engine's tables."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from analyzer.simulation.prices import price
from analyzer.simulation.primitives import Table, blank_table
from analyzer.simulation.records import Result, Step, Thread
from analyzer.simulation.state import FIRST_SNAPSHOT, OPENING
from analyzer.simulation.tariffs import Tariffs
from analyzer.trace.build import Trace
from analyzer.trace.expressions import of_parent


@dataclass(frozen=True)
class Packed:
    threads: Table
    steps: Table
    results: Table
    passes: pl.DataFrame  # the trace's, priced


def message_keys(message_ids: pl.Series) -> pl.Series:
    """Negative, so that one list can hold both these and request numbers."""
    return -1 - (message_ids.hash() // 4).cast(pl.Int64)


def pack(trace: Trace, tariffs: Tariffs) -> Packed:
    """`trace.steps` must already have each request's `model_window`."""
    tools = [name for name, _ in trace.tools]
    has_file = pl.col("file") != ""
    results = trace.results.with_columns(
        tool=pl.col("tool").cast(pl.Enum(tools)).to_physical(),
        file=(
            pl.when(has_file).then("file").rank("dense").over("thread").cast(pl.Int64) - 1
        ).fill_null(-1),
    )
    steps = _with_snapshots(trace.steps).with_columns(
        key=message_keys(trace.steps["message_id"]),
        tariff=tariffs.of_requests(trace.steps),
        fit="thread",
        first_result=pl.col("result_count").cum_sum().over("thread") - pl.col("result_count"),
        messages=pl.col("human_turn").cast(pl.Int64) + (pl.col("text_weight") > 0),
        planned=False,
    )
    extents = steps.group_by("thread", maintain_order=True).agg(
        first_step=pl.first("step"),
        steps=pl.len(),
        results=pl.sum("result_count"),
        snapshots=((pl.col("rewind_to") > 0) | (pl.col("save_as") > 0)).sum(),
        ratio=pl.first("ratio"),
    )
    files = results.group_by("thread").agg(files=pl.max("file") + 1)
    threads = (
        trace.threads.join(extents, on="thread", maintain_order="left")
        .join(files, on="thread", how="left", maintain_order="left")
        .with_columns(
            pl.col("files").fill_null(0),
            first_result=pl.col("results").cum_sum() - pl.col("results"),
            listing=pl.min_horizontal(pl.col("listing_tokens") * pl.col("ratio"), "prefix"),
            salt=pl.Series([zlib.crc32(name.encode()) >> 1 for name in trace.threads["name"]]),
        )
    )
    passes = _priced(trace.passes, tariffs)
    packed = Packed(_table(Thread, threads), _table(Step, steps), _table(Result, results), passes)
    for name in ("requests", "input", "write", "read", "output", "cost"):
        np.add.at(
            packed.threads[f"side_{name}"], passes["thread"].to_numpy(), passes[name].to_numpy()
        )
    return packed


def _with_snapshots(steps: pl.DataFrame) -> pl.DataFrame:
    """The engine keeps the context of only those requests that a rewind returns to."""
    rewinds = (pl.col("seq") > 0) & (pl.col("parent") != pl.col("step") - 1)
    revisited = pl.col("step").is_in(steps.filter(rewinds)["parent"].to_list())
    slot = revisited.cum_sum().over("thread").cast(pl.Int64) - 1 + FIRST_SNAPSHOT
    steps = steps.with_columns(save_as=pl.when(revisited).then(slot).otherwise(0))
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
    costs = [price(tariffs.rows[number], *row) for number, row in zip(numbers, usage, strict=True)]
    return passes.with_columns(cost=pl.Series(costs, dtype=pl.Int64), requests="responses")
