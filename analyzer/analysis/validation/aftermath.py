"""What follows each recorded compaction, predicted with that compaction left out of calibration."""

from dataclasses import replace

import numpy as np
import polars as pl

from analyzer.analysis.totals import summed_money
from analyzer.analysis.workload import Workload
from analyzer.policy.policy import Policy, load_policy
from analyzer.policy.settings import number_in
from analyzer.simulation.primitives import copy_table, to_table
from analyzer.simulation.records import MONEY_PER_USD, Fit
from analyzer.trace import codes

# What a policy may say about a compaction's size. Its triggers have no part here.
_SIZING = ("summary.", "restore.", "window.prefix_change_tokens", "cache.")
_NOT_SIZING = ("summary.failure_rate",)


def check_aftermath(work: Workload, policy: Policy, recorded: pl.DataFrame) -> pl.DataFrame:
    """For each: the first prompt, and the prompt-side cost up to the next compaction or the end."""
    compacted = (pl.col("recorded_compactions") > 0) & pl.col("is_request")
    blind = recorded.filter(compacted, ~pl.col("estimated"), "billed")["thread", "step"]
    sizing = {
        key: value
        for key, value in policy.values.items()
        if key.startswith(_SIZING) and key not in _NOT_SIZING
    }
    job = work.job([load_policy("recorded").changed(sizing)], only=work.compacted_threads or [0])
    steps = copy_table(job.steps)
    steps["planned"][blind["step"].to_numpy()] = True
    steps["fit"][blind["step"].to_numpy()] = len(job.fits) + np.arange(blind.height)
    fits = to_table(Fit, [work.fitter.fit(thread, leave_out=step) for thread, step in blind.rows()])
    outcome = work.local.detailed(replace(job, steps=steps, fits=np.concatenate([job.fits, fits])))

    # Output is the same in both runs, and would only flatter the error.
    output = pl.col("output") * pl.Series(work.tariffs.table()["output"]).gather(recorded["tariff"])
    both = recorded.with_columns(
        predicted=outcome.usage["prompt"].copy(),
        recorded_cost=pl.col("cost") - output,
        predicted_cost=pl.Series(outcome.usage["cost"].copy()) - output,
        epoch=(compacted | (pl.col("seq") == 0)).cum_sum(),
    )
    spans = (
        both.filter("billed", "is_request")
        .group_by("epoch", maintain_order=True)
        .agg(
            pl.first("step", "thread", "model", "version"),
            request=pl.first("message_id"),
            recorded_prompt=pl.first("prompt"),
            predicted_prompt=pl.first("predicted"),
            requests=pl.len(),
            recorded_usd=pl.sum("recorded_cost") / MONEY_PER_USD,
            predicted_usd=pl.sum("predicted_cost") / MONEY_PER_USD,
        )
        .filter(pl.col("step").is_in(blind["step"].to_list()))
    )
    return spans.drop("epoch").with_columns(
        thread=work.trace.threads["name"].gather(spans["thread"]),
        prompt_error=pl.col("predicted_prompt") / pl.col("recorded_prompt") - 1,
        cost_error=pl.when(pl.col("recorded_usd") > 0).then(
            pl.col("predicted_usd") / pl.col("recorded_usd") - 1
        ),
    )


def score_aftermath() -> dict[str, pl.Expr]:
    recorded, predicted = summed_money("recorded_usd"), summed_money("predicted_usd")
    return {
        "compactions": pl.len(),
        "prompt_median_error": pl.col("prompt_error").abs().median(),
        "cost_median_error": pl.col("cost_error").abs().median(),
        "cost_total_error": pl.when(recorded > 0).then(predicted / recorded - 1),
    }


def check_rereading(work: Workload, policy: Policy) -> pl.DataFrame:
    """The extra growth in the requests after each compaction that has enough of them."""
    fitter = work.fitter
    samples = fitter.learners["reread"].samples
    found = work.trace.steps["step", "thread", "model", "version"][sorted(samples)]
    predicted = [
        number_in(
            policy.values, "summary.reread_tokens", fitter.learned("reread", thread, step).value
        )
        for step, thread in found["step", "thread"].rows()
    ]
    return found.with_columns(
        thread=work.trace.threads["name"].gather(found["thread"]),
        recorded_tokens=pl.Series([samples[step] for step in found["step"]], dtype=pl.Int64),
        predicted_tokens=pl.Series(predicted, dtype=pl.Int64),
    )


def score_rereading() -> dict[str, pl.Expr]:
    recorded = pl.col("recorded_tokens")
    return {
        "compactions": pl.len(),
        "requests": pl.lit(codes.REREAD_REQUESTS),
        "recorded_mean": recorded.mean().round(),
        "standard_error": (recorded.std() / pl.len().sqrt()).round(),
        "predicted_mean": pl.mean("predicted_tokens").round(),
        "median_error_tokens": (pl.col("predicted_tokens") - recorded).abs().median(),
    }
