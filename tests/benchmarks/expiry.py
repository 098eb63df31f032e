"""How long a cache entry outlives its term: fit on all owners but one, and score that one.

python -m tests.benchmarks.expiry FOLDER...

Each FOLDER holds transcripts, in a folder for each repository named OWNER__REPOSITORY.
"""

import sys
from pathlib import Path
from statistics import median

import polars as pl

from analyzer.model import codes
from analyzer.model.catalog import Catalog
from analyzer.trace.build import build_trace
from analyzer.trace.ownership import Filters
from tests.benchmarks.owners import SCRIPTED_OWNERS
from tests.support import history_of

MARGINS = range(121)  # seconds


def late_requests(folder):
    """Those that came at most 2 minutes after the term, with nothing else to break the cache."""
    steps = build_trace(history_of(folder), Filters(), Catalog()).steps
    late = (pl.col("gap_ms") - pl.col("lifetime_before_ms")) / 1_000
    return steps.filter(
        "is_request",
        pl.col("seq") > 0,
        pl.col("caching") == codes.EXPLICIT,
        pl.col("cause").is_in([codes.EXPIRY, codes.UNEXPLAINED]),
        late.is_between(0, MARGINS[-1], closed="right"),
    ).select(
        term=pl.col("lifetime_before_ms") // codes.MINUTE_MS,
        late=late,
        hit=pl.col("cache_fate") == codes.HIT,
        owner=pl.lit(folder.name.partition("__")[0]),
    )


def wrong(requests, margin):
    return ((requests["late"] <= margin) != requests["hit"]).sum()


def fit(requests):
    """The middle of the margins that get the fewest wrong."""
    errors = {margin: wrong(requests, margin) for margin in MARGINS}
    return median(margin for margin in MARGINS if errors[margin] == min(errors.values()))


def main(roots):
    folders = [each for root in roots for each in sorted(Path(root).glob("*__*"))]
    found = pl.concat(
        late_requests(each) for each in folders if not each.name.startswith(SCRIPTED_OWNERS)
    ).unique()  # a checkpoint may repeat a session
    for (term,), requests in sorted(found.partition_by("term", as_dict=True).items()):
        owners = requests.partition_by("owner", as_dict=True)
        print(f"{term} minutes: {requests.height} late requests of {len(owners)} owners,")
        print(f"  {requests['hit'].sum()} hits, the earliest {requests['late'].min():.0f} s late")
        if requests["hit"].any():
            margins = {key: fit(requests.filter(pl.col("owner") != key[0])) for key in owners}
            unseen = sum(wrong(owners[key], margin) for key, margin in margins.items())
            print(f"  margin {fit(requests)} s; with an owner left out {sorted(margins.values())}")
            print(f"  wrong: {wrong(requests, 0)} with no margin, {unseen} with the owner left out")


if __name__ == "__main__":
    main(sys.argv[1:])
