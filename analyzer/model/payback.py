"""What a compaction costs and saves, for `replay` and the status line alike."""

from typing import Any, NamedTuple

# Where calibration starts: tokens, and for `warm_read` thousandths of the prefix. They are measured
# on public transcripts, as docs/accuracy.md says. An agent may have its own.
USUAL_SIZES = {
    "prefix": 34_000,
    "summary": 4_000,
    "analysis": 1_000,
    "remainder": 0,
    "reread": 7_300,
    "warm_read": 700,
}
# A first prompt above this means that the file begins in mid-conversation.
MIDWAY_TOKENS = 100_000

Amount = Any  # a number, or a column of them


class Payback(NamedTuple):
    """Against carrying on with a warm cache. The summary call comes on top."""

    rewrite: Amount
    rereading: Amount
    saved_per_request: Amount


def payback_of(
    dropped: Amount, unread: Amount, reread: Amount, read_price: Amount, write_premium: Amount
) -> Payback:
    """`unread` is what the next request cannot take from the cache."""
    return Payback(unread * write_premium, reread * write_premium, (dropped - reread) * read_price)
