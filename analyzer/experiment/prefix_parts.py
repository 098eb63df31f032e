"""The parts of the fixed prefix: how large each is, how often it was used, and how to drop it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from analyzer.model import prefix
from analyzer.model.kinds import Value
from analyzer.model.prefix import AGENTS, INSTRUCTIONS, MCP, SKILLS, TOOLS, selector_of
from analyzer.running.prefixes import Prefixes
from analyzer.trace.build import Trace

_TITLES = {
    prefix.SYSTEM: "system prompt",
    TOOLS: "built-in tools",
    SKILLS: "skills list",
    AGENTS: "agents list",
    prefix.OTHER: "other text",
    prefix.UNLOGGED: "not itemised in the log",
}
_LISTS = {"Skill": SKILLS, "Agent": AGENTS, "Task": AGENTS}
_KEY = ("kind", "part")


class Part(NamedTuple):
    name: str
    kind: str  # as in model/prefix.py
    tokens: int  # the median, in the threads that have it
    deferrable_tokens: int  # the tokens that tool search would save
    threads: int
    uses: int | None  # calls in those threads, or None if the part cannot be called
    without: str  # its item in `prefix.without`, or "" if it has to stay
    entry: dict[str, Any] | None  # for the agent's settings file, if one turns it off
    how: str


def title_of(kind: str, name: str) -> str:
    return f"MCP {name}" if kind == MCP else _TITLES.get(kind, name)


def prefix_parts(trace: Trace, threads: Sequence[int] | None = None) -> list[Part]:
    """The parts of the prefix in `threads`, or in all threads, largest first."""
    rows = with_uses(trace).with_columns(
        trace.threads["agent"].gather(trace.prefix_parts["thread"])
    )
    if threads is not None:
        rows = rows.filter(pl.col("thread").is_in(list(map(int, threads))))
    parts = rows.group_by(_KEY).agg(
        pl.median("tokens", "deferrable").cast(pl.Int64),
        threads=pl.len(),
        uses=pl.when(pl.count("uses") > 0).then(pl.sum("uses")),
        claude_code=(pl.col("agent") == "claude-code").all(),
    )
    ranked = parts.sort("tokens", *_KEY, descending=[True, False, False]).rows()
    return [
        Part(
            title_of(kind, name),
            kind,
            tokens,
            deferrable,
            count,
            uses,
            selector_of(kind, name),
            *_switch(kind, name, claude_code),
        )
        for kind, name, tokens, deferrable, count, uses, claude_code in ranked
    ]


def with_uses(trace: Trace) -> pl.DataFrame:
    """The trace's parts, with how often their thread called each."""
    billed = trace.results.filter(trace.steps["billed"].gather(trace.results["step"]))
    calls = billed.group_by("thread", "tool").agg(uses=pl.len().cast(pl.Int64))
    server = calls["tool"].replace({name: prefix.server_of(name) for name, _ in trace.tools})
    by_tool = calls.with_columns(part=server).with_columns(
        kind=pl.when(pl.col("part") != "").then(pl.lit(MCP)).otherwise(pl.lit(TOOLS))
    )
    by_list = by_tool.with_columns(
        kind=pl.col("tool").replace_strict(_LISTS, default="", return_dtype=pl.String)
    )
    uses = pl.concat([by_tool, by_list]).group_by("thread", *_KEY).agg(pl.sum("uses"))
    parts = trace.prefix_parts.join(uses, on=["thread", *_KEY], how="left", maintain_order="left")
    # Other agents use a skill by reading its file, so their uses of skills cannot be counted.
    agents = trace.threads["agent"].gather(parts["thread"])
    counted = pl.col("kind").is_in((MCP, TOOLS)) | (
        pl.col("kind").is_in((SKILLS, AGENTS)) & (agents == "claude-code")
    )
    return parts.with_columns(uses=pl.when(counted).then(pl.col("uses").fill_null(0)))


def _switch(kind: str, name: str, claude_code: bool) -> tuple[dict[str, Any] | None, str]:
    """The entry that turns a part off, and what to do in words."""
    if kind == MCP and (name.startswith(("plugin_", "claude_ai_")) or not claude_code):
        return None, "Turn it off with /mcp."
    if kind == MCP:
        how = "Add it to disabledMcpjsonServers or, if it is not in .mcp.json, turn it off in /mcp."
        return {"disabledMcpjsonServers": [name]}, how
    if kind == INSTRUCTIONS and claude_code:
        return {"claudeMdExcludes": [name]}, "Shorten it, or add it to claudeMdExcludes."
    if kind in (SKILLS, AGENTS):
        return None, f"Remove the {kind} and plugins that you don't use."
    return None, "Shorten it." if kind == INSTRUCTIONS else ""


def prefix_warnings(
    prefixes: Prefixes, stated: Mapping[str, Value], from_file: Mapping[str, Value]
) -> Iterator[str]:
    """Warns where the logs cannot support the prefix settings of a policy or a settings file."""
    trace, values = prefixes.trace, {**from_file, **stated}
    parts, total = trace.prefix_parts, trace.threads.height
    selectors = values.get("prefix.without", ())
    assert isinstance(selectors, tuple)
    for each in selectors if "prefix.without" in stated else ():
        if not prefixes.chosen([each]).any():
            yield f"prefix.without: no log shows {each!r}. See `analyze usage --by prefix`."
    if selectors:
        used = with_uses(trace).filter(prefixes.chosen(selectors), pl.col("uses") > 0)
        for kind, name, uses in used.group_by(_KEY).agg(pl.sum("uses")).sort(_KEY).rows():
            yield (
                f"{title_of(kind, name)} is left out, but had {uses:,} call(s), "
                "which the replay still makes."
            )
    unsized = total - parts.filter(kind=TOOLS).height
    if unsized and (
        stated.get("prefix.defer_tools")
        or any(each not in (SKILLS, AGENTS) and not each.startswith("file:") for each in selectors)
    ):
        yield (
            f"{unsized:,} of {total:,} threads do not log their tool definitions, "
            "so those stay in the prefix as recorded."
        )
    deferred = parts.filter("deferred")["thread"].n_unique()
    if deferred and from_file.get("prefix.defer_tools") is False:
        yield (
            f"{deferred:,} of {total:,} threads ran with tool search, and log only the names of "
            "the deferred tools. Turning it off would cost more, by an amount that is not known."
        )
