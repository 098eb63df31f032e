"""From the client's JSON to the line's figures. One that cannot be known is None."""

import json
import math
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, NamedTuple

from analyzer.model.payback import MIDWAY_TOKENS, payback_of
from analyzer.model.plans import API, SUBSCRIPTION, SUBSCRIPTION_READ_PERCENT
from analyzer.status.terms import Session, Terms, terms_of

AFTER_TURN, BEFORE_PAUSE = "manual.turn_tokens", "manual.pause_tokens"
HEAD_BYTES = 1_000_000
_PROMPT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Status(NamedTuple):
    """docs/status.md describes each field."""

    context_tokens: int | None = None
    trigger_tokens: int | None = None
    window_tokens: int | None = None
    cache_warm: bool | None = None
    cache_seconds_left: int | None = None
    cold_restart_usd: float | None = None
    requests_to_pay: int | None = None
    suggestion: str | None = None
    plan: str = API
    calibrated: bool = False
    tuned: bool = False
    problem: str | None = None


def status_of(given: object) -> Status:
    terms = _terms(given)
    usage = _at(given, "context_window", "current_usage")
    # Just after a compaction the client gives zeros, and the size is unknown until the next reply.
    prompt, reply = _prompt(usage), _count(usage, "output_tokens")
    context = prompt + reply if prompt else None
    warm, left = _cache(_at(given, "prompt_cache"))
    metered = _at(given, "rate_limits", "five_hour") or _at(given, "rate_limits", "seven_day")
    plan = terms.plan or (SUBSCRIPTION if metered else API)
    restart = to_pay = None
    if context and terms.prices:
        hourly = (_at(given, "prompt_cache", "ttl") or terms.ttl) == "1h"
        prices = terms.prices | {"write": terms.prices["write_1h" if hourly else "write"]}
        restart = round(context * prices["write"] * _multiples(terms, context)[0], 6)
        if plan == SUBSCRIPTION:
            plain = prices["input"]
            prices |= {"read": plain * SUBSCRIPTION_READ_PERCENT / 100, "write": plain}
        if terms.sizes and warm is not False:
            prefix = _first_prompt(_text(given, "transcript_path")) or terms.sizes["prefix"]
            sizes = terms.sizes | {"prefix": prefix}
            to_pay = _requests_to_pay(usage, sizes, prices, _multiples(terms, context))
    due = [key for key, size in (terms.habits or {}).items() if to_pay and prompt + reply >= size]
    return Status(
        context,
        terms.trigger,
        terms.window,
        warm,
        left,
        restart,
        to_pay,
        "after_turn" if AFTER_TURN in due else "before_pause" if BEFORE_PAUSE in due else None,
        plan,
        terms.calibrated,
        terms.habits is not None,
        terms.problem,
    )


def _requests_to_pay(
    usage: object,
    sizes: dict[str, int],
    prices: dict[str, float],
    multiples: tuple[float, float],
) -> int | None:
    """The requests until a /compact now would pay, with a warm cache. None if it never would."""
    prompt, reply = _prompt(usage), _count(usage, "output_tokens")
    # The call cannot read the last round: what the last request added, unless that one missed.
    read = _count(usage, "cache_read_input_tokens")
    read = read if 2 * read > prompt else prompt
    sent = read * prices["read"] + (prompt - read + sizes["instruction"]) * prices["input"]
    written = (sizes["summary"] + sizes["analysis"]) * prices["output"]
    after = sizes["prefix"] + sizes["summary"] + sizes["remainder"] + sizes["files"] + reply
    unread = max(0, after - sizes["prefix"] * sizes["warm_read"] // 1_000)
    premium = max(0, prices["write"] - prices["read"])
    payback = payback_of(prompt + reply - after, unread, sizes["reread"], prices["read"], premium)
    cost = sent * multiples[0] + written * multiples[1] + payback.rewrite + payback.rereading
    return math.ceil(cost / payback.saved_per_request) if payback.saved_per_request > 0 else None


def _multiples(terms: Terms, context: int) -> tuple[float, float]:
    above, of_input, of_output = terms.long_prices
    return (of_input, of_output) if 0 < above < context else (1, 1)


def _terms(given: object) -> Terms:
    session = Session(
        _text(given, "model", "id"),
        _text(given, "version"),
        _count(given, "context_window", "context_window_size"),
        _at(given, "fast_mode") is True,
    )
    if not (session.model or session.model_window):
        return Terms()
    project = Path(_text(given, "workspace", "project_dir") or _text(given, "cwd"))
    with suppress(OSError, ValueError), chdir(project):
        return terms_of(session)
    return terms_of(session)


def _cache(cache: object) -> tuple[bool | None, int | None]:
    """Whether it is warm, and for how many more seconds."""
    warm, expiry = _at(cache, "warm"), _count(cache, "expires_at")
    if not isinstance(warm, bool) or _at(cache, "caching_observed") is False:
        return None, None
    if not (warm and expiry):
        return warm, None
    left = math.ceil(expiry - time.time())
    return (True, left) if left > 0 else (False, None)


def _first_prompt(transcript: str) -> int:
    """The first prompt's size, which is nearly all fixed prefix. 0 if it cannot be found."""
    with suppress(OSError, ValueError, RecursionError):
        if Path(transcript).is_file():
            with Path(transcript).open("rb") as file:
                rows = (row for row in file.read(HEAD_BYTES).split(b"\n") if b'"usage"' in row)
            prompts = (_prompt(_at(json.loads(row), "message", "usage")) for row in rows)
            first = next(filter(None, prompts), 0)
            return first if first <= MIDWAY_TOKENS else 0
    return 0


def _prompt(usage: object) -> int:
    return sum(_count(usage, name) for name in _PROMPT)


def _at(value: Any, *key: str) -> Any:
    for part in key:
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _count(given: object, *key: str) -> int:
    value = _at(given, *key)
    return int(value) if type(value) in (int, float) and 0 < value < 10**11 else 0


def _text(given: object, *key: str) -> str:
    value = _at(given, *key)
    return value if isinstance(value, str) else ""
