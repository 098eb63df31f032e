"""The window and its thresholds. The rules are reported, and measured on 200K models.

The effective window is the smaller of the model's and the user's, less a reserve for output. A
prompt is refused when the API would refuse it or, where the client blocks, at its own threshold.
"""

from analyzer.engine.context import client_count
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import TOO_LONG, Step
from analyzer.engine.state import Run
from analyzer.model.codes import WINDOW

BLOCKING_TOKENS = 3_000  # below the model's effective window


@inlined
def blocking_threshold(run: Run) -> int:
    return run.status.model_window - run.thresholds.reserve - BLOCKING_TOKENS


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
