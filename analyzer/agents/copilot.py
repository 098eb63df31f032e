"""Copilot CLI, whose event log is recognised only to say why it cannot be replayed."""

from typing import Any

from analyzer.errors import InputError
from analyzer.transcripts.reader import Reader

_EVENTS = ("session.", "user.message", "assistant.", "tool.execution_")


class CopilotReader(Reader[Any]):
    name = agent = "copilot"
    row_type = dict

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return "data" in row and "id" in row and str(row.get("type")).startswith(_EVENTS)

    def feed(self, row: Any) -> None:
        raise InputError("is a Copilot CLI event log, which has no usage by request to replay")
