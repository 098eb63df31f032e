"""Polars expressions that the trace's modules share."""

from collections.abc import Sequence

import polars as pl

from analyzer.model.codes import BREAK_PERCENT, BREAK_TOKENS

AFTER_COMPACTION = pl.col("recorded_compactions") > 0  # the step is the first to follow one


def of_parent(column: str) -> pl.Expr:
    """The column's value at the request that each step continues, or 0 if there is none."""
    parent = pl.col("parent")
    return pl.when(parent >= 0).then(pl.col(column).gather(parent.clip(0))).otherwise(0)


def of_previous(column: str) -> pl.Expr:
    """The column's value at the thread's previous request in time, or null at its first."""
    return pl.when(pl.col("seq") > 0).then(pl.col(column).shift())


def fell(before: pl.Expr, after: pl.Expr) -> pl.Expr:
    """Whether a cache read fell by enough to be a break."""
    drop = before - after
    return (drop >= BREAK_TOKENS) & (drop * 100 > before * BREAK_PERCENT)


def code_of(column: str, names: Sequence[str]) -> pl.Expr:
    return pl.col(column).replace_strict(list(names), range(len(names)), return_dtype=pl.Int64)


def name_of(column: str, names: Sequence[str]) -> pl.Expr:
    return pl.col(column).replace_strict(range(len(names)), list(names), return_dtype=pl.String)
