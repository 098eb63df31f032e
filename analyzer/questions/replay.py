"""One policy on the transcripts: what happened, what it would do, and what each layer would add."""

from dataclasses import dataclass

import polars as pl

from analyzer.engine.records import MONEY_PER_USD, OK, OUTCOMES
from analyzer.experiment import breaks
from analyzer.experiment.totals import (
    Totals,
    as_totals,
    recorded_requests,
    recorded_totals,
    spend,
    summed,
)
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.policy import Policy
from analyzer.questions.diagnosis import Diagnosis, diagnose
from analyzer.questions.layer_table import layer_table
from analyzer.running.job import Outcome
from analyzer.running.tables import Table
from analyzer.trace.expressions import name_of


@dataclass(frozen=True)
class Simulation:
    """A policy's run in full. Frames use the engine's codes, and `thread` is a number."""

    policy: Policy
    outcome: Outcome
    requests: pl.DataFrame
    events: pl.DataFrame

    @property
    def totals(self) -> Totals:
        return as_totals(summed(self.outcome.totals[0]))


@dataclass(frozen=True)
class Approach:
    """The request that came nearest to the auto-compact trigger."""

    count: int
    trigger: int


@dataclass(frozen=True)
class Replay:
    simulation: Simulation
    recorded: Totals
    recorded_requests: pl.DataFrame
    events: pl.DataFrame
    sessions: pl.DataFrame
    layers: pl.DataFrame
    recorded_breaks: pl.DataFrame
    simulated_breaks: pl.DataFrame
    diagnoses: list[Diagnosis]
    nearest: Approach | None


def simulate(work: Workload, policy: Policy) -> Simulation:
    outcome = work.detail(policy)
    events = breaks.frame_of(outcome.events)
    events = events.with_columns(work.trace.steps["thread"].gather(events["step"]))
    return Simulation(policy, outcome, breaks.simulated_requests(work, outcome), events)


def replay(work: Workload, policy: Policy) -> Replay:
    simulation = simulate(work, policy)
    requests = recorded_requests(work)
    recorded = recorded_totals(work, requests)
    return Replay(
        simulation,
        as_totals(summed(recorded)),
        requests,
        named_events(work, simulation),
        _sessions(work, recorded, simulation.outcome.totals[0]),
        layer_table(work, policy, simulation.outcome),
        breaks.list_breaks(work, requests),
        breaks.list_breaks(work, simulation.requests),
        diagnose(work, policy, simulation.outcome, simulation.events),
        _nearest(simulation.requests),
    )


def named_events(work: Workload, simulation: Simulation) -> pl.DataFrame:
    events = simulation.events
    steps = work.trace.steps.select("seq", "message_id", "time_ms", "is_request")[events["step"]]
    follows = pl.col("previous_id") > 0
    setups = range(len(work.inference.setups))
    turns = [work.resolver.values(simulation.policy, n)["auto.thrash_turns"] for n in setups]
    quick = pl.Series(turns).gather(work.inference.steps["setup"].gather(events["step"]))
    return events.hstack(steps).select(
        thread=work.trace.threads["name"].gather(events["thread"]),
        request=pl.when("is_request").then("message_id"),
        request_number=pl.when("is_request").then(pl.col("seq") + 1),
        time=breaks.time_of("time_ms"),
        layer=name_of("layer", simulation.policy.layer_names),
        outcome=name_of("outcome", OUTCOMES),
        tokens_before="tokens_before",
        tokens_after="tokens_after",
        tokens_freed=pl.col("tokens_before") - pl.col("tokens_after"),
        threshold=pl.when(pl.col("threshold") > 0).then("threshold"),
        results_cleared="results_cleared",
        compaction_id=pl.when(pl.col("compaction_id") > 0).then("compaction_id"),
        previous_compaction_id=pl.when(follows).then("previous_id"),
        requests_since_compaction=pl.when(follows).then("requests_since"),
        continues_chain=follows
        & (pl.col("requests_since") <= quick)
        & ((pl.col("compaction_id") > 0) | (pl.col("outcome") != OK)),
        failure_streak="streak",
        overhead_usd=pl.col("overhead") / MONEY_PER_USD,
    )


def named_requests(work: Workload, simulation: Simulation) -> pl.DataFrame:
    """Each simulated request. One that was blocked has its prompt, and no usage."""
    own = work.trace.steps.select("is_request", "model", "role", "human_turn", "output")
    requests = simulation.requests.hstack(own).filter("billed", "is_request")
    return requests.select(
        thread=work.trace.threads["name"].gather(requests["thread"]),
        role=name_of("role", codes.ROLES),
        request="message_id",
        request_number=pl.col("seq") + 1,
        time=breaks.time_of("time_ms"),
        model="model",
        human_turn="human_turn",
        blocked=~pl.col("sent"),
        prompt_tokens="prompt",
        input_tokens="input",
        cache_write_tokens="write",
        cache_read_tokens="read",
        output_tokens=pl.col("output") * pl.col("sent"),
        cost_usd=pl.col("cost") / MONEY_PER_USD,
        cache_break="broke",
        rewritten_tokens="rewritten",
    )


def _sessions(work: Workload, recorded: Table, simulated: Table) -> pl.DataFrame:
    """Each session with its subagents, costliest first. Costs include overhead."""
    threads = work.trace.threads.select(
        "session",
        "project",
        "model",
        requests=recorded["requests"].copy(),
        peak_context_tokens=recorded["peak_context_tokens"].copy(),
        recorded_compactions=recorded["compactions"].copy(),
        simulated_compactions=simulated["compactions"].copy(),
        recorded_usd=spend(recorded),
        simulated_usd=spend(simulated),
    )
    return (
        threads.group_by("session", maintain_order=True)
        .agg(
            pl.first("project", "model"),
            pl.sum("requests"),
            pl.max("peak_context_tokens"),
            pl.sum("recorded_compactions", "simulated_compactions"),
            pl.sum("recorded_usd", "simulated_usd") / MONEY_PER_USD,
        )
        .sort("recorded_usd", "requests", "session", descending=[True, True, False])
    )


def _nearest(requests: pl.DataFrame) -> Approach | None:
    sent = requests.filter("sent", pl.col("trigger") > 0)
    closest = sent.sort(pl.col("client_count") / pl.col("trigger"), "step").tail(1)
    return Approach(*closest["client_count", "trigger"].row(0)) if closest.height else None
