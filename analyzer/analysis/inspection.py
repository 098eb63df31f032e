"""What the model would see at one request, and what has been dropped by then."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from analyzer.analysis.workload import Workload
from analyzer.errors import UsageError
from analyzer.policy.policy import Policy
from analyzer.simulation.job import interpret_keeping_state
from analyzer.simulation.state import LIVE, Workspace
from analyzer.trace import codes

_ROUND_KINDS = {
    "human": "human text",
    "reply": "replies",
    "thinking": "thinking",
    "calls": "tool calls",
    "other": "attachments and unseen text",
}


@dataclass(frozen=True)
class View:
    thread: str
    request: str
    request_number: int
    tokens: int
    recorded_tokens: int
    visible: pl.DataFrame  # kind, tokens
    dropped: pl.DataFrame  # layer, kind, items, tokens
    dropped_files: pl.DataFrame  # layer, file, tokens


def inspect(work: Workload, policy: Policy, at: str) -> View:
    """`at` is a message id, or a request's number in the one main thread, counting from 1."""
    work.check(policy)
    step = _find(work, at).row(0, named=True)
    job = work.job([policy], only=[step["thread"]])
    job.threads["steps"], job.threads["logs_layer"] = step["seq"] + 1, codes.NO_LAYER
    job = job.shard(slice(0, 1), slice(0, 1))
    _, state = interpret_keeping_state(job)
    context = state.contexts[LIVE]
    visible: Counter[str] = Counter({"fixed prefix": context.prefix, "summary": context.summary})
    visible["restored files and attachments"] = context.restored - context.kept_human
    visible["human text"] = context.kept_human
    dropped: list[tuple[str, str, str, int]] = []
    _survey_rounds(work, step["thread"], state, visible, dropped)
    _survey_results(work, step["thread"], state, visible, dropped)
    schema = {"layer": pl.String, "kind": pl.String, "file": pl.String, "tokens": pl.Int64}
    gone = pl.DataFrame(dropped, schema, orient="row")

    def grouped(rows: pl.DataFrame, by: str) -> pl.DataFrame:
        sums = rows.group_by("layer", by).agg(items=pl.len(), tokens=pl.sum("tokens"))
        return sums.sort("tokens", "layer", by, descending=[True, False, False])

    return View(
        work.trace.threads["name"][step["thread"]],
        step["message_id"],
        step["seq"] + 1,
        context.tokens,
        step["prompt"],
        pl.DataFrame([row for row in visible.items() if row[1]], ["kind", "tokens"], orient="row"),
        grouped(gone, "kind"),
        grouped(gone.filter(pl.col("file") != ""), "file"),
    )


def _find(work: Workload, at: str) -> pl.DataFrame:
    requests = work.trace.steps.filter("is_request")
    named = requests.filter("billed", pl.col("message_id") == at)
    if named.height and not at.isdecimal():
        return named
    main = requests.filter(pl.col("role") == pl.min("role"))
    if not at.isdecimal():
        raise UsageError(f"--at: no request has the message id {at!r}.")
    if main["thread"].n_unique() > 1:
        raise UsageError("--at N needs one session. Name one file, or give a message id.")
    if not 1 <= int(at[:12]) <= main.height:
        raise UsageError(f"--at must be from 1 to {main.height}, the requests of this session.")
    return main[int(at) - 1]


def _survey_rounds(
    work: Workload,
    thread: int,
    state: Workspace,
    visible: Counter[str],
    dropped: list[tuple[str, str, str, int]],
) -> None:
    steps = work.trace.steps.filter(pl.col("thread") == thread).select(*_ROUND_KINDS).to_dicts()
    for held in state.rounds[: state.contexts[LIVE].rounds]:
        for field, kind in _ROUND_KINDS.items():
            left = getattr(held, field)
            visible[kind] += left
            if (lost := steps[held.step][field] - left) > 0:
                layer = held.thinking_dropped_by if field == "thinking" else codes.NO_LAYER
                # Only api_tools takes part of a round that it leaves in place.
                layer = layer or held.dropped_by or codes.API_TOOLS
                dropped.append((codes.LAYERS[layer], kind, "", lost))


def _survey_results(
    work: Workload,
    thread: int,
    state: Workspace,
    visible: Counter[str],
    dropped: list[tuple[str, str, str, int]],
) -> None:
    context = state.contexts[LIVE]
    results = work.trace.results.filter(pl.col("thread") == thread)["tool", "file", "tokens"].rows()
    by_tool: Counter[str] = Counter()
    for held in state.held[: context.results]:
        tool, file, tokens = results[held.source]
        by_tool[f"results: {tool}"] += held.tokens
        layer = held.dropped_by or (codes.RESULT_CAP if held.capped else codes.NO_LAYER)
        if layer and tokens > held.tokens:
            back = 0 < held.restored_by == context.compaction_id
            dropped.append(
                (
                    codes.LAYERS[layer],
                    f"results: {tool}",
                    "" if back else file,
                    tokens - held.tokens,
                )
            )
    visible.update(dict(by_tool.most_common()))
