"""A choice, as the lines of Claude Code's settings.json."""

from typing import Any

from analyzer.analysis.tuning.space import IDLING, KEEP, LIFETIMES, OTHER_MODELS, Choice, Space
from analyzer.policy.settings import number_in


def settings_json(space: Space, choice: Choice) -> tuple[dict[str, Any], int | None]:
    """The lines, and the window for subagents, which goes in each one's own definition."""
    lines: dict[str, Any] = {}
    windows = {
        name: space.windows[each] for name, each in zip(space.groups, choice.windows, strict=True)
    }
    shared = (
        windows.get(OTHER_MODELS, 0) if len(set(windows.values())) > 1 else max(windows.values())
    )
    if shared:
        lines["autoCompactWindow"] = shared
    by_model = {
        name: {"autoCompactWindow": window or _window_in_force(space, group)}
        for group, (name, window) in enumerate(windows.items())
        if window != shared
    }
    if by_model:
        lines["modelSettings"] = by_model
    if choice.lifetime != KEEP:
        lines["promptCacheTtl"] = LIFETIMES[choice.lifetime]
    if choice.subagent_lifetime != KEEP:
        lines["subagentPromptCacheTtl"] = LIFETIMES[choice.subagent_lifetime]
    idling = IDLING[choice.idling]
    if idling:
        lines["idleCompaction"] = idling["idle.enabled"]
    if "idle.min_tokens" in idling:
        lines["env"] = {"CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": str(idling["idle.min_tokens"])}
    return lines, space.windows[choice.subagent_window] or None


def _window_in_force(space: Space, group: int) -> int:
    """A model that keeps its window must say so once a window for all models is set."""
    work = space.work
    return max(
        number_in(
            work.resolver.values(space.baseline, work.thread_situations[thread]),
            "window.tokens",
            int(limit),
        )
        for thread, member, limit in zip(
            space.threads, space.group, space.model_window, strict=True
        )
        if member == group
    )
