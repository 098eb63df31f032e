"""The rules that were in force in each thread, from its agent, version, model and boundaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from analyzer.policy.catalog import LONG_WINDOW, Catalog
from analyzer.policy.checks import RESERVE_LIMIT
from analyzer.policy.kinds import Value
from analyzer.policy.policy import load_policy
from analyzer.policy.settings import DEFAULTS, WARNING_TOKENS, number_in
from analyzer.policy.triggers import Trigger, TriggerLearner, stretches_of
from analyzer.trace import codes
from analyzer.trace.build import Trace
from analyzer.trace.counting import USAGE_ONLY_VERSIONS
from analyzer.trace.prefix import scopes_of
from analyzer.trace.timeline import IDLE_SINCE_VERSION

LAST_VERSION_WITH_OLD_RESERVE, OLD_RESERVE = 2_001_020, 32_000
FIRST_CLIENTS_PERCENT = 92
# A plain log's agent is unknown: it compacts only if the log shows that, and restores nothing.
_PLAIN: dict[str, Value] = {"restore.enabled": False}

Profile = dict[str, Value]


@dataclass(frozen=True)
class Inference:
    defaults: list[Profile]  # by thread: its client's, before any boundary is considered
    profiles: list[Profile]  # distinct
    profile_of: list[int]  # by thread
    triggers: list[Trigger]  # by thread
    learner: TriggerLearner
    lines: pl.DataFrame  # by step and layer: the line in force, or null where the layer was off


def with_model_windows(trace: Trace, catalog: Catalog) -> pl.DataFrame:
    """The steps with their model's window, which is never less than the recording proves."""
    models = {name: catalog[name] for name in trace.ratios}

    def by_model(values: Mapping[str, int]) -> pl.Expr:
        return pl.col("model").replace_strict(dict(values), return_dtype=pl.Int64)

    stated = pl.lit(trace.threads["window"].gather(trace.steps["thread"]))
    listed = (
        pl.when(stated > 0)
        .then(stated)
        .otherwise(by_model({n: m.window for n, m in models.items()}))
    )
    peak = pl.max("prompt").over("thread", "model")
    return trace.steps.with_columns(
        model_window=pl.when(peak > listed)
        .then(pl.max_horizontal(peak, LONG_WINDOW))
        .otherwise(listed),
        model_reserve=by_model({n: min(m.max_output, RESERVE_LIMIT) for n, m in models.items()}),
    )


def trigger_lines(steps: pl.DataFrame, values: Sequence[Mapping[str, Value]]) -> pl.DataFrame:
    """Each step's trigger as `usual`, under its thread's `values`, with the `headroom` above it."""

    def setting(key: str) -> pl.Expr:
        numbers = [each.get(key, DEFAULTS[key]) for each in values]
        column = pl.Series([n if isinstance(n, int) else None for n in numbers], dtype=pl.Int64)
        return pl.lit(column.gather(steps["thread"]))

    window = pl.min_horizontal(
        setting("window.model_tokens").fill_null(pl.col("model_window")),
        setting("window.tokens"),
        pl.when(pl.col("role") == codes.SUBAGENT).then(setting("window.subagent_tokens")),
    )
    effective = window - setting("auto.reserve_tokens").fill_null(pl.col("model_reserve"))
    line = pl.min_horizontal(
        effective - setting("auto.buffer_tokens"), effective * setting("auto.percent") // 100
    )
    return steps.with_columns(usual=line, headroom=window - line)


def infer(trace: Trace) -> Inference:
    passed_up_idle = (
        pl.col("human_turn")
        & (pl.col("recorded_layer") == codes.NO_LAYER)
        & (pl.col("lifetime_before_ms") == codes.HOUR_MS)
        & (pl.col("pause_ms") >= number_in({}, "idle.minutes") * codes.MINUTE_MS)
        & (pl.col("prompt_before") >= number_in({}, "idle.min_tokens"))
    )
    facts = trace.steps.group_by("thread", maintain_order=True).agg(
        version=pl.max("version_number"),
        cleared=(pl.col("recorded_layer") == codes.MICRO_SIZE).any(),
        idles=(pl.col("recorded_layer") == codes.IDLE).any()
        | ((pl.max("version_number") >= IDLE_SINCE_VERSION) & ~passed_up_idle.any()).fill_null(
            False
        ),
    )
    rows = zip(trace.threads["agent"], facts.drop("thread").rows(), strict=True)
    defaults = [_client_defaults(agent, *row) for agent, row in rows]
    profiles = [dict(each) for each in defaults]
    steps = trigger_lines(trace.steps, profiles)
    learner = TriggerLearner(stretches_of(steps), scopes_of(trace.threads))
    triggers = [learner.in_force(thread) for thread in range(len(profiles))]
    for thread, own in learner.by_thread.items():
        line, source = triggers[thread]
        last = ([each for each in own if each.fired is not None] or own)[-1]
        if line:
            _move_trigger(profiles[thread], line, last.usual + last.headroom, last.headroom)
        elif source == "thread":
            profiles[thread]["auto.enabled"] = True
        elif any(each.passed >= each.usual for each in own):
            profiles[thread]["auto.enabled"] = False  # it ran past the line and never fired
    distinct = {tuple(sorted(profile.items())): profile for profile in profiles}
    numbers = {key: number for number, key in enumerate(distinct)}
    profile_of = [numbers[tuple(sorted(profile.items()))] for profile in profiles]

    def while_on(layer: str, line: pl.Expr) -> pl.Expr:
        on = pl.Series([bool(profile.get(f"{layer}.enabled")) for profile in profiles])
        return pl.when(on.gather(steps["thread"])).then(line).alias(layer)

    lines = trigger_lines(trace.steps, profiles).select(
        while_on("auto", pl.col("usual")), while_on("micro_size", pl.col("usual") - WARNING_TOKENS)
    )
    return Inference(defaults, list(distinct.values()), profile_of, triggers, learner, lines)


def _client_defaults(agent: str, version: int | None, cleared: bool, idles: bool) -> Profile:
    if agent == "plain":
        return dict(_PLAIN)
    profile = dict(load_policy(agent).values)
    if agent == "claude-code":
        profile["idle.enabled"] = idles
        if version and version <= LAST_VERSION_WITH_OLD_RESERVE:
            profile["auto.reserve_tokens"] = OLD_RESERVE
        if version and USAGE_ONLY_VERSIONS[0] <= version <= USAGE_ONLY_VERSIONS[1]:
            profile["auto.percent"] = FIRST_CLIENTS_PERCENT
        if cleared:
            profile["micro_size.enabled"] = True
    return profile


def _move_trigger(profile: Profile, line: int, model_window: int, headroom: int) -> None:
    """A lower line is a smaller window. A higher one can only come from a smaller reserve."""
    number = partial(number_in, profile)
    profile["auto.enabled"] = True
    percent, buffer = number("auto.percent"), number("auto.buffer_tokens")
    if line + headroom <= model_window:
        effective = max(line + buffer, -(-line * 100 // percent))
        profile["window.tokens"] = effective + number("auto.reserve_tokens", RESERVE_LIMIT)
        return
    room = max(0, model_window - line)
    buffer = min(room, buffer)
    profile |= {
        "auto.percent": 100,
        "auto.buffer_tokens": buffer,
        "auto.reserve_tokens": room - buffer,
    }
