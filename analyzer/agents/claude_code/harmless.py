"""Rows of Claude Code's logs that hold no usage of their own and are no part of the context."""


def _under(row_type: str, subtypes: str) -> set[str]:
    return {f"{row_type}/{subtype}" for subtype in subtypes.split()}


HARMLESS_ROWS = frozenset(
    {
        *("summary", "ai-title", "custom-title", "last-prompt"),  # for the list of sessions
        *("queue-operation", "mode", "permission-mode", "pr-link", "bridge-session", "atis-latch"),
        *("file-history-snapshot", "file-history-delta", "tools-used"),
        *("api-request", "api-request-blob", "api-request-shape"),  # the conversation again
        *_under("progress", "bash_progress hook_progress mcp_progress waiting_for_task"),
        *_under("progress", "query_update search_results_received"),
        *_under("system", "away_summary stop_hook_summary turn_duration bridge_status"),
        *_under("system", "informational local_command"),
    }
)

# A task's usage is a running total of responses that the run's result counts.
HARMLESS_EVENTS = frozenset(
    {
        *("stream_event", "tool_progress", "tool_use_summary", "prompt_suggestion", "keep_alive"),
        *("rate_limit_event", "auth_status", "active_goal", "conversation_reset"),
        *("control_request", "control_response", "control_cancel_request"),
        *_under("system", "init status api_retry thinking_tokens local_command_output"),
        *_under("system", "task_started task_progress task_updated task_notification"),
        *_under("system", "hook_started hook_progress hook_response notification informational"),
        *_under("system", "background_tasks_changed commands_changed memory_recall"),
        *_under("system", "model_refusal_fallback model_refusal_no_fallback permission_denied"),
    }
)
