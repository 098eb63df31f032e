"""Each request's cache read, as the engine predicts it with the recorded one hidden.

A replay starts from the recorded read. This is the rule that takes over wherever a policy has
left the recording, and it cannot foresee a miss that has no cause in the file.
"""

import polars as pl

from analyzer.experiment.edits import HiddenCacheReads
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.simulation import simulate
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.policy import Policy, load_policy
from analyzer.trace.caching import lapsed
from analyzer.trace.calibration import WHOLE_THREAD
from analyzer.trace.expressions import of_previous


def check_reads(work: Workload, policy: Policy) -> pl.DataFrame:
    """A row for each request that has a predecessor and a cache whose writes are logged."""
    circumstance = (
        pl.when(pl.col("model") != of_previous("model"))
        .then(pl.lit("switch"))
        .when(lapsed())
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
        situation=circumstance, trivial=of_previous("read") + of_previous("write")
    )
    threads = range(work.trace.threads.height)
    hidden = HiddenCacheReads(
        (steps["situation"] == "switch").to_numpy(),
        [work.calibrator.calibration(thread, WHOLE_THREAD) for thread in threads],
    )
    lifetimes = {key: value for key, value in policy.values.items() if key.startswith("cache.")}
    scenario = Scenario(load_policy("recorded").changed(lifetimes)).edited(hidden)
    predicted = simulate(work, scenario).requests
    expired = pl.col("broke") & (pl.col("cause") == codes.EXPIRY)
    return (
        steps.with_columns(
            predicted=predicted["read"],
            expired=expired,
            expiry_predicted=predicted.select(expired).to_series(),
        )
        .filter("billed", "is_request", pl.col("seq") > 0, pl.col("caching") == codes.EXPLICIT)
        .select(
            *("step", "model", "version", "situation", "predicted", "trivial"),
            *("expired", "expiry_predicted"),
            recorded="read",
        )
    )


def score_expiries() -> dict[str, pl.Expr]:
    """Scores expiries apart: they are so rare that a score of all reads would hide an error."""
    recorded, predicted = pl.col("expired"), pl.col("expiry_predicted")
    both, either = (recorded & predicted).sum(), (recorded | predicted).sum()
    return {
        "recorded": recorded.sum(),
        "predicted": predicted.sum(),
        "both": both,
        "agreement_rate": pl.when(either > 0).then(both / either),
    }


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
