"""What each thing in the context cost to carry. These are estimates that add up to the bill.

New content pays for its own write. The rest of a prompt's cost is spread evenly over what it
carried. What left with no compaction is taken from everything but the prefix alike.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from analyzer.analysis.usage.charges import OUTPUT, READS
from analyzer.trace.build import Trace

PREFIX, OWN_OUTPUT = "fixed prefix", "the agent's output and thinking"
RESULTS = "results: "


@dataclass(frozen=True)
class Contents:
    steps: pl.DataFrame  # thread, parent, is_request; `base`, the prefix; `kept`, a share
    items: pl.DataFrame  # step, group, file, tokens, cost (in money): each as it entered

    def over_time(self, thread: int) -> pl.DataFrame:
        """The tokens of each group at each of a thread's requests."""
        own = self.steps.filter(thread=thread)
        first = own["step"][0]
        items = self.items.filter(pl.col("step").is_between(first, own["step"][-1]))
        groups = sorted(set(items["group"]) - {PREFIX})
        held = np.zeros((own.height, len(groups)))
        for step, group, tokens in items.filter(pl.col("group") != PREFIX)[
            "step", "group", "tokens"
        ].rows():
            held[step - first, groups.index(group)] += tokens
        for row, (parent, kept) in enumerate(own["parent", "kept"].rows()):
            if parent >= 0:
                held[row] += kept * held[parent - first]
        columns = {PREFIX: own["base"].cast(pl.Float64), **dict(zip(groups, held.T, strict=True))}
        return pl.DataFrame(columns).filter(own["is_request"])


def contents(trace: Trace, priced: pl.DataFrame) -> Contents:
    steps = _with_rates(priced)
    steps = steps.with_columns(rate=pl.col("new_rate") + _later_rates(steps))
    compacted = pl.col("recorded_compactions") > 0
    summary = pl.min_horizontal(pl.col("recorded_summary").fill_null(0), "body")
    sizes = {
        "human text": pl.col("human") * pl.col("kept"),
        OWN_OUTPUT: pl.sum_horizontal("reply", "thinking", "calls") * pl.col("kept"),
        "attachments and unseen text": pl.col("other") * pl.col("kept"),
        "summaries": pl.when(compacted).then(summary).otherwise(0),
        "restored files": pl.when(compacted).then(pl.col("body") - summary).otherwise(0),
    }

    def items(
        frame: pl.DataFrame, group: pl.Expr, tokens: pl.Expr, rate: str = "rate"
    ) -> pl.DataFrame:
        file = pl.col("file") if "file" in frame.columns else pl.lit("")
        size = tokens.cast(pl.Float64)
        return frame.select("step", group=group, file=file, tokens=size, cost=size * pl.col(rate))

    server = pl.col("tool").str.replace(r"^mcp__(.+?)__.*", "MCP $1")
    results = trace.results.hstack(steps["kept", "rate"][trace.results["step"]])
    every = pl.concat(
        [
            items(steps, pl.lit(PREFIX), pl.col("base"), "old_rate"),
            *(items(steps, pl.lit(group), tokens) for group, tokens in sizes.items()),
            items(results, RESULTS + server, pl.col("tokens") * pl.col("kept")),
        ]
    )
    return Contents(steps, every.filter(pl.col("tokens") != 0))


def _with_rates(steps: pl.DataFrame) -> pl.DataFrame:
    """What a token cost at each step: one that it added, and one that it carried."""
    steps = steps.with_columns(base=pl.min_horizontal("prefix", "prompt")).with_columns(
        body=pl.col("prompt") - pl.col("base")
    )
    before = pl.when(pl.col("parent") >= 0).then(pl.col("body").gather(pl.col("parent").clip(0)))
    demanded = before.fill_null(0) + pl.col("growth")
    compacted = pl.col("recorded_compactions") > 0
    steps = steps.with_columns(
        kept=pl.when(compacted).then(0.0).otherwise(pl.col("body") / demanded.clip(1))
    )
    added = pl.when(compacted).then("body").otherwise(pl.col("growth") * pl.col("kept"))
    unread, prompt_cost = pl.col("input") + pl.col("write"), pl.col("cost") - pl.col(OUTPUT)
    fresh = pl.min_horizontal(added, unread)
    fresh_cost = (prompt_cost - pl.col(READS)) * fresh / unread.clip(1)
    old_rate = (prompt_cost - fresh_cost) / (pl.col("prompt") - fresh).clip(1)
    new_rate = pl.when(added > 0).then((fresh_cost + (added - fresh) * old_rate) / added)
    return steps.with_columns(old_rate=old_rate, new_rate=new_rate.fill_null(0))


def _later_rates(steps: pl.DataFrame) -> pl.Series:
    """What a token that is held at each step costs in all the steps that continue it."""
    later = [0.0] * steps.height
    for step, parent, kept, rate in reversed(steps["step", "parent", "kept", "old_rate"].rows()):
        if parent >= 0:
            later[parent] += kept * (rate + later[step])
    return pl.Series(later)
