"""Each request's cache read, predicted from earlier requests, times and content only.

A few rules each give a read. For each kind of situation, the rule that has lately been right in
this thread is the one believed.
"""

from typing import NamedTuple

import polars as pl

from analyzer.analysis.workload import Workload
from analyzer.policy.policy import Policy
from analyzer.policy.settings import LIFETIME
from analyzer.trace import codes
from analyzer.trace.expressions import fell, of_previous

# The rules: all that the parent cached; that and its reply; nothing; the read of the last miss
# of this kind; the read of the last miss of any kind; what was cached when the last turn began.
CARRIED, WITH_REPLY, NOTHING, LIKE_MISS, LAST_MISS, TURN_START = range(6)
# Each situation's rules, the likeliest first.
_RULES = {
    "tool": (CARRIED,),
    "human": (CARRIED, WITH_REPLY),
    "strip": (CARRIED, TURN_START, LAST_MISS),
    "edit": (LIKE_MISS, LAST_MISS),
    "expiry": (LIKE_MISS, NOTHING, LAST_MISS, CARRIED),
    "switch": (NOTHING,),
}
MEMORY = 0.6  # the weight that a rule's record keeps at each new case


class _Request(NamedTuple):
    seq: int
    situation: str
    cached_before: int
    output_before: int
    human_turn: bool
    missed: bool
    read: int


def check_reads(work: Workload, policy: Policy) -> pl.DataFrame:
    """A row for each request with a predecessor, on a cache whose writes are logged."""
    subagent = pl.col("role") == codes.SUBAGENT
    main, sub = (
        max(0, LIFETIME.encode(policy[key])) or None for key in ("cache.ttl", "cache.subagent_ttl")
    )
    lifetime = pl.when(subagent).then(pl.lit(sub, pl.Int64)).otherwise(pl.lit(main, pl.Int64))
    situation = (
        pl.when(pl.col("model") != of_previous("model"))
        .then(pl.lit("switch"))
        .when(pl.col("gap_ms") > lifetime.fill_null(pl.col("lifetime_before_ms")))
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
        situation=situation,
        missed=fell(pl.col("cached_before"), pl.col("read"))
        & (pl.col("read") <= pl.col("prefix") * 2),
        trivial=of_previous("read") + of_previous("write"),
    ).filter("is_request")
    predictor, predicted = _Predictor(0), []
    for request in map(_Request._make, steps.select(_Request._fields).iter_rows()):
        if not request.seq:
            predictor = _Predictor(request.read)
        predicted.append(predictor.predict_then_learn(request) if request.seq else 0)
    return (
        steps.with_columns(predicted=pl.Series(predicted, dtype=pl.Int64))
        .filter("billed", pl.col("seq") > 0, pl.col("caching") == codes.EXPLICIT)
        .select("step", "model", "version", "situation", "predicted", "trivial", recorded="read")
    )


class _Predictor:
    def __init__(self, first_read: int) -> None:
        self.last_miss = first_read
        self.misses: dict[str, int] = {}
        self.turn_start = 0
        self.records: dict[tuple[str, int], float] = {}

    def predict_then_learn(self, request: _Request) -> int:
        situation, records = request.situation, self.records
        guesses = (
            request.cached_before,
            request.cached_before + request.output_before,
            0,
            self.misses.get(situation, self.last_miss),
            self.last_miss,
            self.turn_start,
        )
        rules = _RULES[situation]
        prediction = guesses[max(rules, key=lambda rule: records.get((situation, rule), 0))]
        # Only from here on is the request's own read looked at.
        for rule in rules:
            right = guesses[rule] == request.read
            records[situation, rule] = MEMORY * records.get((situation, rule), 0) + right
        if request.missed:
            self.misses[situation] = request.read
            self.last_miss = request.read or self.last_miss
        if request.human_turn:
            self.turn_start = request.read
        return prediction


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
