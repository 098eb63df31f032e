"""The window and the lines drawn in it. Reported, and measured on 200K models.

The effective window is the smaller of the model's and the user's, less a reserve for output. The
client also stops at a blocking line; the replay only marks it, and refuses a prompt when the API
would.
"""

from analyzer.policy.kinds import UNSET
from analyzer.simulation.context import stated_or
from analyzer.simulation.ledger import log_event
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import TOO_LONG, Step
from analyzer.simulation.state import Run
from analyzer.trace.codes import SUBAGENT, WINDOW

BLOCKING_TOKENS = 3_000  # below the model's effective window


@inlined
def draw_lines(run: Run, step: Step) -> None:
    rules, ledger = run.rules, run.ledger
    if ledger.drawn_for_window == step.model_window and ledger.drawn_for_tariff == step.tariff:
        return
    ledger.drawn_for_window, ledger.drawn_for_tariff = step.model_window, step.tariff
    window = ledger.model_window = stated_or(rules.window.model_tokens, step.model_window)
    if rules.window.tokens != UNSET:
        window = min(window, rules.window.tokens)
    if rules.window.subagent_tokens != UNSET and run.thread.role == SUBAGENT:
        window = min(window, rules.window.subagent_tokens)
    reserve = stated_or(rules.auto.reserve_tokens, run.tariffs[step.tariff].reserve)
    ledger.window, ledger.effective = window, window - reserve
    by_share = ledger.effective * rules.auto.percent // 100
    ledger.trigger = min(ledger.effective - rules.auto.buffer_tokens, by_share)


@inlined
def blocking_line(run: Run) -> int:
    ledger = run.ledger
    return ledger.model_window - (ledger.window - ledger.effective) - BLOCKING_TOKENS


@inlined
def prefix_tokens(run: Run) -> int:
    return max(0, run.thread.prefix + run.rules.window.prefix_change_tokens)


@inlined
def fits(run: Run) -> bool:
    return run.context.tokens <= run.ledger.model_window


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
