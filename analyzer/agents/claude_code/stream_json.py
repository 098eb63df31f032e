"""Logs of `claude -p --output-format stream-json`: the same messages, with no tree."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from analyzer.agents.claude_code.conversation import Conversation, Message
from analyzer.transcripts.builder import NAME_CHARS
from analyzer.transcripts.messages import ApiUsage, content_of
from analyzer.transcripts.reader import Count, Reader, RunningCount, Timestamp
from analyzer.transcripts.records import Role, SidePass, Thread
from analyzer.transcripts.tools import PATH_CHARS


class Metadata(Struct):
    trigger: str | None = None
    pre_tokens: Count = None


class StreamEvent(Struct):
    type: str = ""
    usage: ApiUsage | None = None


class RunUsage(Struct):
    output_tokens: RunningCount = None


class Row(Struct):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    timestamp: Timestamp = None
    cwd: str | None = None
    claude_code_version: str | None = None
    message: Message | None = None
    compact_metadata: Metadata | None = None
    compact_result: str | None = None
    api_key_source: str | None = field(default=None, name="apiKeySource")
    event: StreamEvent | None = None
    usage: RunUsage | None = None
    total_cost_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None


class StreamJsonReader(Reader[Row]):
    name, agent = "stream-json", "claude-code"
    row_type = Row
    needed_types = frozenset({"user", "assistant", "system", "result", "stream_event"})

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._conversations: dict[tuple[str | None, str | None], Conversation] = {}
        self._seen: set[str] = set()
        self._settled: dict[Conversation, int] = {}  # requests that a result row has covered
        self._project: str | None = None
        self._version = ""
        self._keyed = False
        self._failures_told = 0  # by status rows since the last response

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return "type" in row and "session_id" in row and "sessionId" not in row

    def feed(self, row: Row) -> None:
        if row.uuid:
            if row.uuid in self._seen:
                return
            self._seen.add(row.uuid)
        self._project = row.cwd or self._project
        self._version = (row.claude_code_version or self._version)[:NAME_CHARS]
        if row.api_key_source:
            self._keyed = row.api_key_source not in ("none", "oauth")
        conversation = self._conversation_of(row)
        builder = conversation.builder
        time_ms = self.time_ms(row.timestamp)
        if row.type == "assistant" and row.message:
            if request := conversation.assistant(row.message, time_ms):
                request.version, request.keyed, request.headless = self._version, self._keyed, True
                self._failures_told = 0
            elif self._failures_told:  # the closing notice repeats the last of them
                builder.upcoming.failures = self._failures_told
        elif row.compact_result == "failed":
            builder.upcoming.failures += 1
            self._failures_told = builder.upcoming.failures
        elif row.type == "user" and row.message:
            if builder.open_boundary and not builder.open_boundary.summary_tokens:
                builder.summary(content_of(row.message.content).text, time_ms)
            else:
                conversation.user(row.message, time_ms, typed=True)
        elif row.subtype == "compact_boundary":
            facts = row.compact_metadata or Metadata()
            layer = "manual" if facts.trigger == "manual" else "auto"
            builder.boundary(layer, time_ms, facts.pre_tokens or 0)
        elif row.event and row.event.type == "message_delta" and row.event.usage and builder.latest:
            builder.latest.output = max(builder.latest.output, row.event.usage.output_tokens or 0)
        elif row.type == "result":
            self._settle(row, conversation)
        else:
            self.other_rows += 1

    def _conversation_of(self, row: Row) -> Conversation:
        key = row.session_id, row.parent_tool_use_id
        if key not in self._conversations:
            call = row.parent_tool_use_id or ""
            role: Role = "subagent" if call else "main"
            builder = self.begin_thread(row.session_id, self._project, call, role)
            self._conversations[key] = Conversation(builder)
        builder = self._conversations[key].builder
        builder.thread.project = builder.thread.project or (self._project or "")[:PATH_CHARS]
        return self._conversations[key]

    def _settle(self, row: Row, conversation: Conversation) -> None:
        """Rows are logged before their output is counted; only the result has the true total."""
        thread = conversation.builder.thread
        thread.client_cost_usd = row.total_cost_usd
        run = thread.requests[self._settled.get(conversation, 0) :]
        self._settled[conversation] = len(thread.requests)
        if run and row.usage:
            unlogged = (row.usage.output_tokens or 0) - sum(request.output for request in run)
            if 0 < unlogged <= 128_000 * len(run):
                thread.passes.append(
                    SidePass(output=unlogged, seq=run[-1].seq, model=run[-1].model)
                )

    def threads(self) -> list[Thread]:
        for conversation in self._conversations.values():
            conversation.assign_keys()
        return super().threads()
