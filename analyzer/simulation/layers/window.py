"""The window and the lines drawn in it. Reported, and measured on 200K models.

The effective window is the smaller of the model's and the user's, less a reserve for output. A
prompt is refused when the API would refuse it or, where the client blocks, at the blocking line.
"""

from analyzer.codes import SUBAGENT, WINDOW
from analyzer.policy.kinds import UNSET
from analyzer.policy.lines import draw
from analyzer.simulation.context import client_count, stated_or
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import TOO_LONG, Step
from analyzer.simulation.state import Run

BLOCKING_TOKENS = 3_000  # below the model's effective window

inlined(draw)


@inlined
def draw_lines(run: Run, step: Step) -> None:
    rules, ledger = run.rules, run.ledger
    ledger.model_window = stated_or(rules.window.model_tokens, step.model_window)
    stated = rules.window.tokens
    if rules.window.subagent_tokens != UNSET and run.thread.role == SUBAGENT:
        stated = min(stated_or(stated, ledger.model_window), rules.window.subagent_tokens)
    ledger.window, ledger.effective, ledger.trigger = draw(
        ledger.model_window,
        stated,
        stated_or(rules.auto.reserve_tokens, run.tariffs[step.tariff].reserve),
        rules.auto.buffer_tokens,
        rules.auto.percent,
        rules.auto.trigger_tokens,
    )


@inlined
def blocking_line(run: Run) -> int:
    ledger = run.ledger
    return ledger.model_window - (ledger.window - ledger.effective) - BLOCKING_TOKENS


@inlined
def prefix_tokens(run: Run) -> int:
    return max(0, run.thread.prefix + run.rules.window.prefix_change_tokens)


@inlined
def fits(run: Run) -> bool:
    held_back = run.rules.window.blocks and client_count(run) >= blocking_line(run)
    return run.context.tokens <= run.ledger.model_window and not held_back


@jitable
def refuse(run: Run, step: Step) -> None:
    run.totals.calls_wasted += step.billed
    log_event(run, step, WINDOW, TOO_LONG, run.context.tokens, run.ledger.model_window)


@inlined
def block(run: Run, step: Step) -> None:
    """The request is not billed, and its growth stays."""
    run.ledger.unsent_ms += step.gap_ms
    run.ledger.failed |= step.billed
    run.totals.blocked_requests += step.billed
