"""What Claude Code logs of its fixed prefix, and of changes to it.

An `api-request-shape` row has a request's system blocks and tool definitions. An `api-request` row
names its shape, and a response names that row. The rest of the prefix is in attachments.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from analyzer.model.prefix import (
    AGENTS,
    INSTRUCTIONS,
    MCP,
    OTHER,
    SKILLS,
    SYSTEM,
    server_name,
    server_of,
)
from analyzer.transcripts.builder import ThreadBuilder
from analyzer.transcripts.prefix import Definition, with_changes
from analyzer.transcripts.records import Request, ToolResult

SEARCH_TOOL = "ToolSearch"
# The search tool, a placeholder tool, and the words above the list of names, in 2.1.358.
SEARCH_CHARS = 1_900
_TAGS_CHARS = len("<system-reminder>\n\n</system-reminder>")
# The built-in tools that 2.1.358 defers in the lab, and that real logs from 2.1.161 list.
_DEFERRED_BUILT_INS = frozenset(
    {
        *("CronCreate", "CronDelete", "CronList", "DesignSync", "EndConversation", "LSP"),
        *("EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "McpTaskCheck"),
        *("ListMcpResourcesTool", "ReadMcpResourceDirTool", "ReadMcpResourceTool", "Monitor"),
        *("NotebookEdit", "PushNotification", "RemoteTrigger", "SendMessage", "WebFetch"),
        *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "WebSearch"),
    }
)

Change = tuple[str, str, str]


class _Text(Struct):
    text: str = ""


class _LoggedShape(Struct):
    system: list[_Text] = []
    tools: list[dict[str, Any]] = []


class _File(Struct):
    path: str = ""
    content: str = ""


class _Attachment(Struct, rename="camel"):
    content: str = ""
    files: list[_File] = []
    added_names: list[str] = []
    removed_names: list[str] = []
    added_lines: list[str] = []
    added_blocks: list[str] = []


class _Search(Struct):
    matches: list[str] = []


class Shape(NamedTuple):
    system_chars: int
    definitions: list[Definition]
    # Hashes, to tell what differs between two shapes.
    blocks: list[int]
    tools: dict[str, int]


class Shapes:
    """The shapes in one file, and the latest that each thread used."""

    def __init__(self) -> None:
        self._by_hash: dict[str, Shape] = {}
        self._by_request: dict[str, Shape] = {}
        self._latest: dict[ThreadBuilder, Shape] = {}

    def take_shape(self, shape_hash: str, logged: Raw) -> None:
        if shape_hash not in self._by_hash:
            self._by_hash[shape_hash] = _shape_of(msgspec.json.decode(logged, type=_LoggedShape))

    def take_request(self, request_id: str, shape_hash: str) -> None:
        if shape_hash in self._by_hash:
            self._by_request[request_id] = self._by_hash[shape_hash]

    def take_response(self, builder: ThreadBuilder, request: Request, request_id: str) -> None:
        shape, before = self._by_request.get(request_id), self._latest.get(builder)
        if shape is None or shape is before:
            return
        self._latest[builder] = shape
        if before:
            request.changes = with_changes("", _differences(before, shape)) or request.changes
        elif request.seq == 0:
            builder.prefix.add(SYSTEM, "", shape.system_chars)
            builder.prefix.define(shape.definitions)
            builder.prefix.deferred |= SEARCH_TOOL in shape.tools
            builder.prefix.search_chars = SEARCH_CHARS


def _shape_of(logged: _LoggedShape) -> Shape:
    # A tool that is marked as deferred is no part of the prefix, even once it has been loaded.
    sent = (tool for tool in logged.tools if not tool.get("defer_loading"))
    texts = {str(tool.get("name")): json.dumps(tool, ensure_ascii=False) for tool in sent}
    return Shape(
        sum(len(block.text) for block in logged.system),
        [
            Definition(name, len(text), bool(server_of(name)) or name in _DEFERRED_BUILT_INS)
            for name, text in texts.items()
        ],
        [hash(block.text) for block in logged.system],
        {name: hash(text) for name, text in texts.items()},
    )


def _subject(tool: str) -> tuple[str, str]:
    return (MCP, server_of(tool)) if server_of(tool) else ("tool", tool)


def _by_subject(tools: Mapping[str, int]) -> dict[tuple[str, str], set[int]]:
    found: dict[tuple[str, str], set[int]] = {}
    for name, digest in tools.items():
        found.setdefault(_subject(name), set()).add(digest)
    return found


def _differences(before: Shape, after: Shape) -> Iterator[Change]:
    old, new = _by_subject(before.tools), _by_subject(after.tools)
    for subject in sorted(old.keys() | new.keys()):
        if old.get(subject) != new.get(subject):
            verb = "added" if subject not in old else "changed" if subject in new else "removed"
            yield verb, *subject
    if old == new and list(before.tools) != list(after.tools):
        yield "reordered", "tool", ""
    for number in range(max(len(before.blocks), len(after.blocks))):
        if before.blocks[number : number + 1] != after.blocks[number : number + 1]:
            yield "changed", SYSTEM, str(number + 1)


def take_attachment(builder: ThreadBuilder, kind: str, logged: Any, role: str | None) -> None:
    """An attachment is part of the prefix before the first request, and later a change to it."""
    if role == "system" and not builder.latest:  # newer models get it without the logged tags
        builder.prefix.add(OTHER, "", -_TAGS_CHARS)
    if kind not in _ITEMISED or (builder.latest and builder.open_boundary):
        return
    try:
        attachment = msgspec.convert(logged, _Attachment)
    except msgspec.ValidationError:
        return  # it is still counted, as other text
    if builder.latest:
        _note(builder, _announced(kind, attachment))
        return
    builder.prefix.deferred |= kind == "deferred_tools_delta"
    for part in _parts(kind, attachment):
        builder.prefix.itemise(*part)


_ITEMISED = (
    *("instructions", "skill_listing", "agent_listing_delta"),
    *("deferred_tools_delta", "mcp_instructions_delta"),
)


def _parts(kind: str, attachment: _Attachment) -> Iterator[tuple[str, str, int]]:
    names = attachment.added_names
    if kind == "instructions":
        yield from ((INSTRUCTIONS, each.path, len(each.content)) for each in attachment.files)
    elif kind == "skill_listing":
        yield SKILLS, "", len(attachment.content)
    elif kind == "agent_listing_delta":
        yield AGENTS, "", sum(len(line) + 1 for line in attachment.added_lines)
    elif kind == "deferred_tools_delta":
        yield from ((MCP, server_of(name), len(name) + 1) for name in names if server_of(name))
    else:
        for name, block in zip(names, attachment.added_blocks, strict=False):
            yield MCP, server_name(name), len(block)


def _announced(kind: str, attachment: _Attachment) -> Iterator[Change]:
    for verb, names in (("listed", attachment.added_names), ("unlisted", attachment.removed_names)):
        for name in names:
            subject = _subject(name) if kind.startswith("deferred") else (MCP, server_name(name))
            yield verb, *subject


def take_result(builder: ThreadBuilder, result: ToolResult, display: Raw) -> None:
    """Notes the skill or the tools that a call has loaded."""
    if result.use == "skill":
        _note(builder, iter([("loaded", "skill", result.file.removeprefix("skill:"))]))
    elif result.tool == SEARCH_TOOL:
        with suppress(msgspec.DecodeError):
            found = msgspec.json.decode(display, type=_Search).matches
            _note(builder, (("loaded", *_subject(name)) for name in found))


def _note(builder: ThreadBuilder, changes: Iterator[Change]) -> None:
    builder.upcoming.changes = with_changes(builder.upcoming.changes, changes)
