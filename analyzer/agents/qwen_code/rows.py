"""The shapes of a Qwen Code chat's rows, and the rows that need no reading."""

from msgspec import Struct, field

from analyzer.transcripts.genai import Parts, genai_usage
from analyzer.transcripts.reader import Count, Timestamp
from analyzer.transcripts.records import Usage

# A rewind also shows in the links between rows.
_SUBTYPES = """
    slash_command at_command attribution_snapshot file_history_snapshot notification cron rewind
    background_task_completed custom_title parent_session branch_checkpoint turn_result omni_recall
    agent_bootstrap agent_launch_prompt agent_retry agent_session_ready user_text_elements
    session_source session_sources_snapshot session_model session_artifact_event
    session_artifact_snapshot goal_state goal_runtime goal_turn_end
"""
_EVENTS = "tool_call api_error user_feedback"
HARMLESS = frozenset(
    {
        *(f"system/{name}" for name in _SUBTYPES.split()),
        *(f"qwen-code.{name}" for name in _EVENTS.split()),
    }
)


class Message(Struct):
    parts: Parts = None


class UsageMetadata(Struct, rename="camel"):
    prompt_token_count: Count = None
    cached_content_token_count: Count = None
    candidates_token_count: Count = None
    thoughts_token_count: Count = None
    total_token_count: Count = None


class Event(Struct):
    """Telemetry. A chat has one for each call to a model, its subagents' calls included."""

    name: str = field(default="", name="event.name")
    model: str | None = None
    prompt_id: str | None = None
    subagent_id: str | None = None
    subagent_name: str | None = None
    input_token_count: Count = None
    cached_content_token_count: Count = None
    output_token_count: Count = None
    thoughts_token_count: Count = None
    total_token_count: Count = None

    def usage(self) -> Usage:
        return genai_usage(
            self.input_token_count or 0,
            self.cached_content_token_count or 0,
            self.output_token_count or 0,
            self.thoughts_token_count or 0,
            self.total_token_count or 0,
        )


class Compression(Struct, rename="camel"):
    original_token_count: Count = None
    compression_status: int | str | None = None
    trigger_reason: str | None = None


class Payload(Struct, rename="camel"):
    info: Compression | None = None
    compressed_history: list[Message] | None = None
    ui_event: Event | None = None


class Row(Struct, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    version: str | None = None
    timestamp: Timestamp = None
    model: str | None = None
    message: Message | None = None
    usage_metadata: UsageMetadata | None = None
    context_window_size: Count = None
    system_payload: Payload | None = None


KNOWN_COUNTS = frozenset(
    {
        *(f"usageMetadata.{name}" for name in UsageMetadata.__struct_encode_fields__),
        *(f"systemPayload.uiEvent.{name}" for name in Event.__struct_encode_fields__),
        *("usageMetadata.toolUsePromptTokenCount", "systemPayload.uiEvent.tool_token_count"),
    }
)
