"""The recording, request by request, of the sessions that the page keeps in full."""

import polars as pl

from analyzer.engine.records import MONEY_PER_USD
from analyzer.model import codes
from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.content import PREFIX
from analyzer.results.exploration import Detail
from analyzer.trace.expressions import name_of


def detail(bill: Bill, threads: pl.DataFrame) -> Detail:
    kept = (
        threads.hstack(bill.work.trace.threads["name", "role", "estimated"])
        .filter(pl.col("detail").is_not_null())
        .with_columns(first=pl.col("steps").cum_sum() - pl.col("steps"))
    )
    steps = bill.contents.steps.join(kept.select("thread"), on="thread", maintain_order="left")
    places = steps.select("step", place=pl.int_range(pl.len()))
    items = bill.contents.items.filter(pl.col("group") != PREFIX).join(places, on="step")
    return Detail(
        kept.select(
            *("session", "name", "model", "estimated", "first", "steps"),
            role=name_of("role", codes.ROLES),
            usd=pl.col("money") / MONEY_PER_USD,
        ),
        _steps(bill, steps),
        items.select(
            "group",
            pl.col("file").fill_null(""),
            pl.col("tokens").round().cast(pl.Int64),
            step="place",
            usd=(pl.col("cost") / MONEY_PER_USD).round(4),
        ).sort("step", pl.exclude("step")),
    )


def _steps(bill: Bill, steps: pl.DataFrame) -> pl.DataFrame:
    breaks = bill.breaks.select(
        "step", "what_changed", break_cause="cause", break_usd=pl.col("cost_usd").round(6)
    )
    charged = bill.ledger.group_by("step").agg(charged=pl.sum("cost"))
    for more in (breaks, charged):
        steps = steps.join(more, on="step", how="left", maintain_order="left")
    unlogged = pl.col("broke") & (pl.col("cause") == codes.UNLOGGED_CLEARING)
    first, own = pl.min("step").over("thread"), pl.col("cost") + pl.col("call_cost")
    return steps.select(
        *("is_request", "billed", "message_id", "time_ms", "pause_ms", "prompt", "read"),
        *("break_cause", "break_usd", "what_changed", "rewritten", "compacted"),
        parent=pl.when(pl.col("parent") >= 0).then(pl.col("parent") - first).otherwise(-1),
        prefix="base",
        kept=pl.col("kept").round(7),
        results_kept=pl.col("results_kept").round(7),
        usd=own / MONEY_PER_USD,
        calls_usd=(pl.col("charged").fill_null(0) - own) / MONEY_PER_USD,
        cleared=(pl.col("recorded_layer") == codes.MICRO_SIZE) | unlogged,
        failed=(pl.col("failures") + pl.col("refusals") > 0) | pl.col("thrashed"),
    )
