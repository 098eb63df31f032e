"""A plain list of messages in Anthropic or OpenAI shape, for people who build their own agent."""

from typing import Any

from analyzer.transcripts.chat import ROLES, ChatReader, Message
from analyzer.transcripts.messages import check_usage


class PlainReader(ChatReader[Message]):
    name = agent = "plain"
    row_type = Message

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self.begin(stem)

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return str(row.get("role")).lower() in ROLES and ("content" in row or "tool_calls" in row)

    def feed(self, row: Message) -> None:
        if row.role.strip().lower() == "assistant" and not row.compaction:
            check_usage(self.drift, row.usage)
        self.take(row)

    def unneeded_name(self, row: dict[str, Any]) -> str | None:
        """A program may log events of its own between the messages."""
        kind = row.get("type")
        return kind if isinstance(kind, str) and kind != "message" and "role" not in row else None
