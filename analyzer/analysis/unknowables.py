"""What a set of recordings cannot tell, said once for the whole run."""

import polars as pl

from analyzer.policy.catalog import Catalog
from analyzer.simulation.codes import UNCACHED
from analyzer.store.history import Notice
from analyzer.trace.build import Trace

MODELS_NAMED = 3


def unknowables(trace: Trace, catalog: Catalog) -> list[Notice]:
    requests = trace.steps.filter("billed", "is_request")
    unpriced = sorted(name for name in requests["model"].unique() if not catalog[name].priced)
    names = ", ".join(name or "no model named" for name in unpriced[:MODELS_NAMED])
    measured = ~pl.col("estimated") & (pl.col("prompt") > 0)
    gaps = {
        "No usage in {}: sizes are estimated from text, as uncached input.": pl.col("estimated"),
        "Usage of zero in {}: their size cannot be known.": pl.col("prompt") == 0,
        "No prompt size in {}: only output is counted there.": pl.lit(trace.passes["responses"]),
        "No times in {}: pauses and cache expiry cannot be known.": pl.col("time_ms") == 0,
        "No cache use in {}, so no cache analysis.": (
            measured & (pl.col("caching") == UNCACHED) & (pl.col("seq") > 0)
        ),
        f"No price for {{}} ({names}); add one with --models.": pl.col("model").is_in(unpriced),
    }
    counts = requests.select(test.sum().alias(str(n)) for n, test in enumerate(gaps.values()))
    return [
        Notice(message.replace("{}", f"{count:,} request{'s' * (count > 1)}", 1))
        for message, count in zip(gaps, counts.row(0), strict=True)
        if count
    ]
