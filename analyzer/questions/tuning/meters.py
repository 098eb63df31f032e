"""What a user's tokens are weighed by: API prices, or a subscription's meter."""

from dataclasses import replace

import polars as pl

from analyzer.agents.in_force import InForce
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.running.job import Job
from analyzer.running.tables import with_fields

API, SUBSCRIPTION = PLANS = ("api", "subscription")
# As users have measured it: a read counts for this much of plain input, and a write for all of it.
READ_PERCENT = 1
# This share of recent spend on the 1-hour cache, with no sign of a key, suggests a subscription.
HOURLY_SHARE = 0.1


def on_meter(job: Job, meter: str) -> Job:
    if meter == API:
        return job
    plain = job.tariffs["input"]
    tariffs = with_fields(
        job.tariffs, read=plain * READ_PERCENT // 100, write=plain, write_1h=plain
    )
    return replace(job, tariffs=tariffs)


def infer_plan(work: Workload, settings: InForce, threads: pl.DataFrame) -> str:
    """In doubt it is a subscription, whose advice must hold at API prices too."""
    if not settings.tunable.metered:
        return API
    keyed = pl.Series([each.keyed for each in work.trace.clients])
    steps = work.trace.steps.filter("billed", role=codes.MAIN).join(
        threads["thread", "weight"], on="thread"
    )
    # A lifetime that the user has stated says nothing of the plan.
    stated = settings.values().get("cache.ttl") == "5m"
    hourly = ~pl.lit(keyed).gather(pl.col("client")) & (
        (pl.col("lifetime_ms") == codes.HOUR_MS) | stated
    )
    sent = pl.col("prompt") * pl.col("weight")
    hinted, whole = steps.select(sent.filter(hourly).sum(), whole=sent.sum()).row(0)
    return SUBSCRIPTION if hinted > HOURLY_SHARE * whole else API
