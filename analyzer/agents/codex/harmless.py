"""What a rollout holds that needs no reading."""

# Events tell the user interface of what the items already hold.
_EVENTS = """
    user_message agent_message agent_reasoning agent_reasoning_raw_content item_completed
    task_started task_complete turn_started turn_complete turn_aborted context_compacted error
    exec_command_end patch_apply_end mcp_tool_call_end web_search_end image_generation_end
    view_image_tool_call dynamic_tool_call_request dynamic_tool_call_response guardian_assessment
    collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end collab_close_end
    collab_resume_end sub_agent_activity entered_review_mode exited_review_mode undo_completed
    thread_name_updated thread_goal_updated thread_rolled_back thread_settings_applied token_count
"""
# The server runs these calls, so the growth of the next prompt holds them.
_ITEMS = "web_search_call tool_search_call image_generation_call"
# A fork repeats its parent's encrypted summary. A snapshot is of the files.
_UNSENT_ITEMS = "compaction compaction_summary context_compaction ghost_snapshot"

HARMLESS = frozenset(
    {
        *("world_state", "inter_agent_communication", "inter_agent_communication_metadata"),
        *(f"event_msg/{name}" for name in _EVENTS.split()),
        *(f"response_item/{name}" for name in f"{_ITEMS} {_UNSENT_ITEMS}".split()),
    }
)
