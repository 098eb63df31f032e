"""What the recordings show about compactions and the cache, as samples to calibrate on."""

import polars as pl

from analyzer.trace import codes
from analyzer.trace.build import Trace
from analyzer.trace.calibration import Quantity, Sample
from analyzer.trace.codes import REREAD_REQUESTS

PER_MILLE = 1_000
LONGEST_OUTPUT = 17_387  # the reported 99.99th percentile of a summary call

# Defaults are measured on public Claude Code transcripts; docs/accuracy.md has the method.
SUMMARY = Quantity("summary", "summary", 3_400, 100, LONGEST_OUTPUT)
ANALYSIS = Quantity("analysis", "summary's draft", 1_500, 0, LONGEST_OUTPUT, (2, 2, 2))
REMAINDER = Quantity("remainder", "other restored", 3_000, -30_000, 30_000, (8, 4, 4))
REREAD = Quantity("reread", "re-reading", 7_000, -30_000, 50_000, (20, 20, 20))
SECONDS = Quantity("seconds", "wait, seconds", 80, 1, 300)
WARM_SHARE = Quantity("warm_read", "prefix read after edit", 680, 0, PER_MILLE, (8, 1, 0.25))
COLD_SHARE = Quantity("cold_read", "prefix read after expiry", 270, 0, PER_MILLE, (8, 1, 0.1))


def _samples(steps: pl.DataFrame, value: pl.Expr) -> list[Sample]:
    rows = steps.select("thread", "step", value.cast(pl.Int64).alias("value")).drop_nulls().rows()
    return [Sample(*row) for row in rows]


def _compactions(trace: Trace) -> pl.DataFrame:
    return trace.steps.filter("billed", pl.col("recorded_compactions") > 0)


def summaries(trace: Trace) -> list[Sample]:
    seen = _compactions(trace).filter(pl.col("recorded_summary") > 0)
    return _samples(seen, pl.col("recorded_summary"))


def durations(trace: Trace) -> list[Sample]:
    timed = _compactions(trace).filter(pl.col("recorded_seconds") > 0)
    return _samples(timed, pl.col("recorded_seconds"))


def drafts(trace: Trace) -> list[Sample]:
    """Output beyond the summary: from logged summary calls, else from the client's own totals."""
    by_thread = trace.steps.group_by("thread").agg(
        output=pl.sum("output"), complete=(2 * pl.sum("output") >= pl.sum("reply_weight"))
    )
    calls = trace.threads.filter(pl.col("logs_step") >= 0).join(by_thread, on="thread")
    logged = _compactions(trace).join(
        calls.filter("complete").select(step="logs_step", call_output="output"), on="step"
    )
    samples = _samples(logged, pl.col("call_output") - pl.col("recorded_summary"))

    totalled = trace.threads.filter(pl.col("client_output") > 0).join(by_thread, on="thread")
    if totalled.height:
        sessions = trace.threads["session"].gather(trace.steps["thread"])
        seen = (
            trace.steps.with_columns(sessions)
            .group_by("session", "model")
            .agg(seen=pl.sum("output"))
        )
        totalled = totalled.filter("complete").join(seen, on=["session", "model"])
        unlogged = (
            _compactions(trace)
            .filter(~pl.col("call_logged"))
            .join(
                totalled.select("thread", unseen=pl.col("client_output") - pl.col("seen")),
                on="thread",
            )
        )
        each = pl.col("unseen") // pl.len().over("thread")
        samples += _samples(unlogged.filter(each > 0), each - pl.col("recorded_summary"))
    return sorted(samples)


def rereading(trace: Trace) -> list[Sample]:
    """Growth in the requests after a compaction, beyond the thread's usual growth."""
    compacted = pl.col("recorded_compactions") > 0
    steps = trace.steps.filter("is_request").with_columns(
        epoch=(compacted | (pl.col("seq") == 0)).cum_sum()
    )
    steps = steps.with_columns(since=pl.int_range(pl.len()).over("epoch"))
    soon = pl.col("since").is_between(1, REREAD_REQUESTS)
    later = pl.col("growth").filter(pl.col("since") > REREAD_REQUESTS)
    usual = steps.group_by("thread").agg(usual=later.mean(), later=later.len())
    after = steps.group_by("epoch", maintain_order=True).agg(
        pl.first("thread", "step", "billed"),
        compacted=compacted.first(),
        growth=pl.col("growth").filter(soon).sum(),
        requests=soon.sum(),
    )
    whole = after.join(usual, on="thread", maintain_order="left").filter(
        "compacted",
        "billed",
        pl.col("requests") == REREAD_REQUESTS,
        pl.col("later") >= REREAD_REQUESTS,
    )
    return _samples(whole, pl.col("growth") - REREAD_REQUESTS * pl.col("usual"))


def proven_prefix_reads(trace: Trace) -> dict[int, int]:
    """By thread: the most of its prefix that a request read with no compaction before it."""
    misses = trace.steps.filter(
        pl.col("cache_fate").is_in([codes.EXPIRED, codes.MISSED]),
        pl.col("recorded_layer") == codes.NO_LAYER,
        pl.col("read") <= pl.col("prefix"),
    )
    return dict(misses.group_by("thread").agg(pl.max("read")).rows())


def prefix_reads(trace: Trace, warm: bool) -> list[Sample]:
    """The share of the prefix that was read when all messages missed, with a warm cache or not."""
    lapsed = (pl.col("gap_ms") > pl.col("lifetime_before_ms")) & (pl.col("seq") > 0)
    edited = pl.col("recorded_layer") != codes.NO_LAYER
    if warm:
        missed = (pl.col("cache_fate") == codes.MISSED) & (pl.col("seq") > 0)
        wanted = ~lapsed & (pl.col("read") > 0) & (edited | missed)
    else:
        wanted = (pl.col("cache_fate") == codes.EXPIRED) | (pl.col("seq") == 0)
    steps = trace.steps.filter(
        wanted,
        "is_request",
        pl.col("caching") != codes.UNCACHED,
        pl.col("prefix") > 0,
        (pl.col("read") <= pl.col("prefix") * 1.1) | edited,
    )
    return _samples(steps, pl.col("read") * PER_MILLE // pl.col("prefix"))
