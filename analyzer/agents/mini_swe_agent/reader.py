"""mini-swe-agent's trajectories: one document of messages, with each API response beside its reply.

Version 1 writes a command in a fenced block, and logs its output as a user turn. Version 2 lists
each reply's actions, usually calls a tool, and may log the Responses API's items as they are.
"""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from analyzer.transcripts.builder import NAME_CHARS
from analyzer.transcripts.chat import ChatReader, Function, Message, ToolCall
from analyzer.transcripts.messages import ApiUsage, Block, Blocks, check_usage, content_of
from analyzer.transcripts.reader import Dollars, Timestamp

_OPENS_COMMAND = re.compile(r"```bash[ \t\r]*\n")


class Response(Struct):
    id: str | None = None
    model: str | None = None
    created: Timestamp = None
    usage: ApiUsage | None = None


class Action(Struct):
    command: str = ""


class Extra(Struct):
    response: Response | str | None = None  # text, if it could not be saved
    actions: list[Action] | None = None
    timestamp: Timestamp = None
    interrupt_type: str = ""


class Item(Struct):
    """Part of a reply from the Responses API."""

    type: str = ""
    content: Blocks = None
    call_id: str = ""
    name: str | None = None
    arguments: Any = None


class Entry(Message):
    role: str = ""
    type: str = ""
    extra: Extra = field(default_factory=Extra)
    call_id: str | None = None
    output: list[Item] | str | None = None


class ModelStats(Struct):
    instance_cost: Dollars = None


class Section(Struct):
    model_name: str | None = None
    cwd: str | None = None


class Config(Struct):
    model: Section = field(default_factory=Section)
    environment: Section = field(default_factory=Section)


class Info(Struct):
    mini_version: str = ""
    model_stats: ModelStats = field(default_factory=ModelStats)
    config: Config = field(default_factory=Config)


class Trajectory(Struct):
    messages: list[Raw]
    info: Info = field(default_factory=Info)


class MiniReader(ChatReader[Trajectory]):
    name = agent = "mini-swe-agent"
    row_type = Trajectory
    document_marks = (('"mini_version"',), ('"info"', '"exit_status"'), ('"info"', '"api_calls"'))
    harmless = frozenset({"exit"})

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        match row:
            case {"messages": list(), "info": {"model_stats": _} | {"mini_version": _}}:
                return True
        return False

    def feed(self, row: Trajectory) -> None:
        config = row.info.config
        self.begin(self.stem, config.environment.cwd, config.model.model_name)
        self.builder.thread.client_cost_usd = row.info.model_stats.instance_cost
        for entry in self.decoded(row.messages, Entry, "message"):
            self._take_entry(entry)
        for request in self.builder.thread.requests:
            request.version = row.info.mini_version[:NAME_CHARS]

    def _take_entry(self, entry: Entry) -> None:
        extra = entry.extra
        response = extra.response if isinstance(extra.response, Response) else Response()
        entry.timestamp = entry.timestamp or extra.timestamp or response.created
        if isinstance(entry.output, list) and not entry.type:
            check_usage(self.drift, entry.usage)
            self.take(_as_reply(entry, entry.output))
        elif entry.type == "function_call_output":
            text = entry.output if isinstance(entry.output, str) else ""
            self.take(Message("tool", text, timestamp=entry.timestamp, tool_call_id=entry.call_id))
        elif entry.role == "assistant":
            check_usage(self.drift, response.usage, "extra.response.")
            entry.id, entry.model, entry.usage = response.id, response.model, response.usage
            if not entry.tool_calls and (command := _command_in(entry)):
                self.take_with_action(entry, command, "bash", {"command": command})
            else:
                self.take(entry)
        elif entry.role == "user" and not extra.interrupt_type.startswith("User"):
            if response.usage:  # a reply that could not be parsed is billed, and not kept
                self.builder.side_call(response.usage.counts(), response.model or self.model)
            self.take_observation(entry)
        elif entry.role in ("", *self.harmless):
            self.pass_over(entry.role or entry.type)
        else:
            self.take(entry)


def _command_in(reply: Entry) -> str:
    """The agent runs a command only if the reply has exactly one."""
    if reply.extra.actions is not None:
        return reply.extra.actions[0].command if reply.extra.actions else ""
    _, *blocks = _OPENS_COMMAND.split(content_of(reply.content).text)
    return blocks[0].partition("\n```")[0] if len(blocks) == 1 else ""


def _as_reply(entry: Entry, items: list[Item]) -> Message:
    blocks: list[Block | str] = [Block("thinking") for each in items if each.type == "reasoning"]
    blocks += [content_of(each.content).text for each in items if each.type == "message"]
    calls = [
        ToolCall(each.call_id, Function(each.name, each.arguments))
        for each in items
        if each.type == "function_call"
    ]
    return msgspec.structs.replace(entry, role="assistant", content=blocks, tool_calls=calls)
