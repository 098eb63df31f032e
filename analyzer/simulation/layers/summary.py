"""The model call behind auto, idle, reactive, manual and collapse. Reported; sizes are measured.

The call is billed as overhead. One that is itself too long is retried without its oldest rounds,
and a seeded share of calls fail.
"""

from analyzer.policy.kinds import MILLION, UNSET
from analyzer.simulation.context import conversation_tokens, round_tokens, stated_or, tail_start
from analyzer.simulation.ledger import bill_overhead, log_event
from analyzer.simulation.prices import price
from analyzer.simulation.primitives import inlined, jitable
from analyzer.simulation.records import FAILED, OK, TOO_LONG, Step
from analyzer.simulation.state import Run

INSTRUCTION_TOKENS = 1_500
FAILED_OUTPUT_TOKENS = 100
_MASK = 2**31 - 1


@inlined
def summary_tokens(run: Run, step: Step) -> int:
    rules = run.rules.summary
    own = stated_or(rules.tokens, run.fits[step.fit].summary)
    return own + run.context.carried + rules.carry_tokens


@inlined
def draft_tokens(run: Run, step: Step) -> int:
    return stated_or(run.rules.summary.analysis_tokens, run.fits[step.fit].analysis)


@inlined
def wait_seconds(run: Run, step: Step) -> int:
    return stated_or(run.rules.summary.seconds, run.fits[step.fit].seconds)


@jitable
def kept_from(run: Run) -> int:
    """The first round of the tail that a summary leaves word for word."""
    rules = run.rules.summary
    share = conversation_tokens(run.context) * rules.keep_percent // 100
    return tail_start(run, max(rules.keep_tokens, share))


@jitable
def tokens_before(run: Run, cut: int) -> int:
    """The context without the rounds from `cut` on."""
    tokens = run.context.tokens
    for index in range(cut, run.context.rounds):
        tokens -= round_tokens(run, index)
    return tokens


@inlined
def call_window(run: Run) -> int:
    model = run.rules.summary.model
    return run.ledger.model_window if model == UNSET else run.tariffs[model].window


@jitable
def call(
    run: Run, step: Step, layer: int, sent: int, cached: int, output: int, seconds: int
) -> int:
    """Try to summarise `sent` tokens, `cached` of them in the cache, and return the outcome."""
    context, rules = run.context, run.rules.summary
    window = call_window(run)
    sent += INSTRUCTION_TOKENS
    if sent > window:
        run.totals.calls_wasted += step.billed
        newest = round_tokens(run, context.rounds - 1) if sent > context.tokens else 0
        if not rules.retries or context.prefix + newest + INSTRUCTION_TOKENS > window:
            return TOO_LONG
        log_event(run, step, layer, TOO_LONG, context.tokens, window)
        sent, cached = window, min(cached, context.prefix)
    if rules.failure_rate and _chance(run, step, layer) < rules.failure_rate:
        run.totals.calls_wasted += step.billed
        bill(run, step, sent, cached, FAILED_OUTPUT_TOKENS, 0)
        return FAILED
    bill(run, step, sent, cached, output + draft_tokens(run, step), seconds)
    return OK


@jitable
def bill(run: Run, step: Step, sent: int, cached: int, output: int, seconds: int) -> None:
    rules = run.rules.summary
    tariff = run.tariffs[stated_or(rules.model, step.tariff)]
    if rules.share_cache:
        read = min(cached, sent) if rules.model == UNSET else 0
        cost = price(tariff, sent - read, 0, 0, read, output)
    else:
        cost = price(tariff, 0, sent, 0, 0, output)
    run.ledger.overhead += cost
    bill_overhead(run, step, cost, seconds)


@jitable
def _chance(run: Run, step: Step, layer: int) -> int:
    """A number below a million, from seed, thread and request. No product passes 63 bits."""
    mixed = 0
    for part in (run.rules.summary.seed, run.thread.salt, step.seq, layer):
        mixed = ((mixed ^ part) * 1_597_334_677 + 1) & _MASK
        mixed = ((mixed ^ (mixed >> 16)) * 1_103_515_245) & _MASK
        mixed ^= mixed >> 13
    return mixed % MILLION
