"""Gives each request its place: when it was sent, what it continues and what preceded it."""

import polars as pl

from analyzer.trace import codes
from analyzer.trace.expressions import code_of, of_parent, of_previous, version_number

IDLE_SINCE_VERSION = 2_001_299
IDLE_WINDOW_MS = (50 * codes.MINUTE_MS, 65 * codes.MINUTE_MS)


def place_requests(requests: pl.DataFrame, boundaries: pl.DataFrame) -> pl.DataFrame:
    """`step` numbers the rows of the whole trace, and `parent` is now such a number."""
    requests = _with_times(requests).with_columns(
        parent=pl.Series(_parents_on_path(requests), dtype=pl.Int64),
        step=pl.int_range(pl.len()),
        prompt=pl.col("input") + pl.col("write") + pl.col("read"),
        version_number=version_number(),
    )
    requests = requests.with_columns(
        parent=pl.when(pl.col("parent") >= 0)
        .then(pl.col("step") - pl.col("seq") + pl.col("parent"))
        .otherwise(-1)
    )
    requests = requests.with_columns(prompt_before=of_parent("prompt"))
    return _with_boundaries(requests, boundaries)


def _with_times(requests: pl.DataFrame) -> pl.DataFrame:
    """A missing time is the last known one, so that nothing seems to expire for want of it."""
    start = pl.when("is_request").then("started_ms").fill_null(of_previous("ended_ms"))
    requests = requests.with_columns(time_ms=start)
    filled = pl.col("time_ms").forward_fill().backward_fill().over("thread").fill_null(0)
    requests = requests.with_columns(time_ms=filled)
    return requests.with_columns(
        pause_ms=(pl.col("time_ms") - of_previous("ended_ms")).fill_null(0).clip(0)
    )


def _parents_on_path(requests: pl.DataFrame) -> list[int]:
    """A return to an abandoned branch becomes a rewind to where that branch began."""
    parents: list[int] = requests["parent"].to_list()
    rewinds = requests.with_row_index().filter(pl.col("parent") != pl.col("seq") - 1)
    starts = (rewinds["index"].cast(pl.Int64) - rewinds["seq"]).unique().to_list()
    is_request = requests["is_request"].to_list() if starts else []
    for start in starts:
        path: dict[int, None] = {-1: None}
        seq = 0
        while is_request[start + seq]:
            parent = parents[start + seq]
            while parent not in path:
                parent = parents[start + parent]
            while next(reversed(path)) != parent:
                path.popitem()
            parents[start + seq] = parent
            path[seq] = None
            seq += 1
    return parents


def _with_boundaries(steps: pl.DataFrame, boundaries: pl.DataFrame) -> pl.DataFrame:
    """One before a thread's first request is history that the file does not hold."""
    full = pl.col("layer") != "micro_size"
    merged = (
        boundaries.filter(pl.col("seq") > 0)
        .sort("thread", "position")
        .group_by(pl.col("thread").alias("id"), "seq")
        .agg(
            recorded_layer=pl.col("layer").filter(full).last().fill_null("micro_size"),
            recorded_compactions=full.sum().cast(pl.Int64),
            boundary_ms=pl.col("time_ms").last(),
            pre_tokens=pl.col("pre_tokens").filter(full).first(),
            recorded_summary=pl.col("summary_tokens").last(),
            recorded_seconds=pl.col("seconds").sum(),
            instructed=pl.col("instructed").any(),
        )
        .with_columns(code_of("recorded_layer", codes.LAYERS))
    )
    counts = [name for name in merged.columns[2:] if name not in ("boundary_ms", "instructed")]
    steps = steps.join(merged, on=["id", "seq"], how="left", maintain_order="left").with_columns(
        pl.col(counts).fill_null(0), pl.col("instructed").fill_null(False)
    )
    # Clients that compact when idle are not known to label it, but its timing does.
    waited = pl.col("boundary_ms") - of_previous("ended_ms")
    idle = (
        (pl.col("recorded_layer") == codes.AUTO)
        & (pl.col("version_number") >= IDLE_SINCE_VERSION)
        & waited.is_between(*IDLE_WINDOW_MS)
        & (pl.col("human_turn") | ~pl.col("is_request"))
    )
    return steps.with_columns(
        recorded_layer=pl.when(idle).then(codes.IDLE).otherwise("recorded_layer"),
        recorded_seconds=pl.when(idle).then(0).otherwise("recorded_seconds"),
    )


def link_summary_calls(
    threads: pl.DataFrame, steps: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pair each logged summary call with its session's compaction that is nearest in time."""
    calls = threads.filter(pl.col("role") == codes.SUMMARY_CALL)
    links: dict[int, tuple[int, int]] = {}  # by thread: the step and its layer
    if calls.height:
        compactions = (
            steps.filter(pl.col("recorded_compactions") > 0, pl.col("role") != codes.SUMMARY_CALL)
            .join(threads.select("thread", "session"), on="thread")
            .select("session", "step", "recorded_layer", "boundary_ms")
        )
        nearest = (
            calls.join(compactions, on="session")
            .with_columns(apart=(pl.col("start_ms") - pl.col("boundary_ms")).abs())
            .sort("apart", "step", nulls_last=True)
            .unique("thread", keep="first", maintain_order=True)
        )
        links = {row[0]: row[1:] for row in nearest["thread", "step", "recorded_layer"].rows()}
    linked = [links.get(thread, (-1, codes.NO_LAYER)) for thread in range(threads.height)]
    threads = threads.with_columns(
        logs_step=pl.Series([step for step, _ in linked], dtype=pl.Int64),
        logs_layer=pl.Series([layer for _, layer in linked], dtype=pl.Int64),
    )
    logged = pl.col("step").is_in([step for step, _ in links.values()])
    return threads, steps.with_columns(call_logged=logged)
