"""The fixed prefix under a policy: less the parts that it leaves out and the tools that it defers.

The list at `rules.prefix.without` has `PER_THREAD` numbers for each thread. Each is a share of that
thread's prefix, in millionths, that goes: in all, and from the part before the messages; the same
two with tools deferred; and from the list of skills.
"""

from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.state import Run
from analyzer.model.kinds import MILLION

SYSTEM_PART, DEFERRED, LISTING, PER_THREAD = 1, 2, 4, 5


@inlined
def _tokens(run: Run, place: int) -> int:
    share = run.lists[run.rules.prefix.without + PER_THREAD * run.thread.number + place]
    return run.thread.prefix * share // MILLION


@jitable
def _change(run: Run, place: int) -> int:
    rules = run.rules.prefix
    deferrable = _tokens(run, DEFERRED) - _tokens(run, 0)
    if rules.defer_tools and deferrable * 100 > rules.defer_percent * run.steps[0].model_window:
        place += DEFERRED
    return run.rules.window.prefix_change_tokens - _tokens(run, place)


@inlined
def prefix_change(run: Run) -> int:
    """How much larger than the recording's every prompt is, for its prefix."""
    return _change(run, 0)


@inlined
def system_change(run: Run) -> int:
    """The same for what precedes the messages, which a miss in them still reads."""
    return _change(run, SYSTEM_PART)


@inlined
def prefix_tokens(run: Run) -> int:
    return max(0, run.thread.prefix + prefix_change(run))


@inlined
def listing_tokens(run: Run) -> int:
    return 0 if _tokens(run, LISTING) else run.thread.listing
