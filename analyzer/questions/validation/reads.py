"""Each request's cache read, as the engine predicts it with the recorded one hidden.

A replay starts from the recorded read. This is the rule that takes over wherever a policy has
left the recording, and it cannot foresee a miss that has no cause in the file.
"""

import numpy as np
import polars as pl

from analyzer.engine.records import Calibration
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.policy import Policy, load_policy
from analyzer.running.tables import to_table, with_fields
from analyzer.trace.calibration import WHOLE_THREAD
from analyzer.trace.expressions import of_previous


def check_reads(work: Workload, policy: Policy) -> pl.DataFrame:
    """A row for each request with a predecessor, on a cache whose writes are logged."""
    situation = (
        pl.when(pl.col("model") != of_previous("model"))
        .then(pl.lit("switch"))
        .when(pl.col("gap_ms") > pl.col("lifetime_before_ms"))
        .then(pl.lit("expiry"))
        .when(pl.col("recorded_layer") != codes.NO_LAYER)
        .then(pl.lit("edit"))
        .when("strips_thinking")
        .then(pl.lit("strip"))
        .when("human_turn")
        .then(pl.lit("human"))
        .otherwise(pl.lit("tool"))
    )
    steps = work.trace.steps.with_columns(
        situation=situation, trivial=of_previous("read") + of_previous("write")
    )
    opens, switches = (steps["seq"] == 0).to_numpy(), (steps["situation"] == "switch").to_numpy()
    blind = with_fields(
        work.steps,
        cache_fate=np.where(opens | switches, codes.MISSED, codes.HIDDEN),
        read=np.where(opens, work.steps["read"], 0),
        write=np.where(opens, work.steps["write"], work.steps["prompt"]),
    )
    threads = range(work.trace.threads.height)
    calibrations = to_table(
        Calibration, [work.calibrator.calibration(thread, WHOLE_THREAD) for thread in threads]
    )
    lifetimes = {key: value for key, value in policy.values.items() if key.startswith("cache.")}
    job = work.assemble(
        work.resolver, blind, calibrations, [load_policy("recorded").changed(lifetimes)]
    )
    return (
        steps.with_columns(predicted=work.local.detailed(job).usage["read"].copy())
        .filter("billed", "is_request", pl.col("seq") > 0, pl.col("caching") == codes.EXPLICIT)
        .select("step", "model", "version", "situation", "predicted", "trivial", recorded="read")
    )


def score_reads() -> dict[str, pl.Expr]:
    def exact(column: str) -> pl.Expr:
        return pl.when(pl.len() > 0).then((pl.col(column) == pl.col("recorded")).sum() / pl.len())

    def error(column: str) -> pl.Expr:
        return (pl.col(column) - pl.col("recorded")).abs().sum() / pl.sum("recorded").clip(1)

    return {
        "requests": pl.len(),
        "exact_rate": exact("predicted"),
        "trivial_exact_rate": exact("trivial"),
        "token_error": error("predicted"),
        "trivial_token_error": error("trivial"),
    }
