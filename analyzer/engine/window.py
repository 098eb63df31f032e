"""The window and its thresholds. The rules are reported, and measured on 200K models.

The effective window is the smaller of the model's and the user's, less a reserve for output. A
prompt is refused when the API would refuse it or, where the client blocks, at its own threshold.
"""

from analyzer.engine.context import client_count, stated_or
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import TOO_LONG, Step
from analyzer.engine.state import Run
from analyzer.model.codes import SUBAGENT, WINDOW
from analyzer.model.kinds import UNSET
from analyzer.model.thresholds import window_and_trigger

BLOCKING_TOKENS = 3_000  # below the model's effective window

inlined(window_and_trigger)  # the model's own arithmetic is compiled with the engine


@inlined
def set_thresholds(run: Run, step: Step) -> None:
    rules, status = run.rules, run.status
    status.model_window = stated_or(rules.window.model_tokens, step.model_window)
    stated = rules.window.tokens
    if rules.window.subagent_tokens != UNSET and run.thread.role == SUBAGENT:
        stated = min(stated_or(stated, status.model_window), rules.window.subagent_tokens)
    status.window, status.effective, status.trigger = window_and_trigger(
        status.model_window,
        stated,
        stated_or(rules.auto.reserve_tokens, run.tariffs[step.tariff].reserve),
        rules.auto.buffer_tokens,
        rules.auto.percent,
        rules.auto.trigger_tokens,
    )


@inlined
def blocking_threshold(run: Run) -> int:
    status = run.status
    return status.model_window - (status.window - status.effective) - BLOCKING_TOKENS


@inlined
def fits(run: Run) -> bool:
    held_back = run.rules.window.blocks and client_count(run) >= blocking_threshold(run)
    return run.context.tokens <= run.status.model_window and not held_back


@jitable
def refuse(run: Run, step: Step) -> None:
    if run.status.refused:
        return
    run.status.refused = True
    run.totals.calls_wasted += step.billed
    log_event(run, step, WINDOW, TOO_LONG, run.context.tokens, run.status.model_window)


@inlined
def block(run: Run, step: Step) -> None:
    """The request is not billed, and its growth stays."""
    run.status.unsent_ms += step.gap_ms
    run.status.failed |= step.billed
    run.totals.blocked_requests += step.billed
