"""A subagent may start subagents, and all belong to the session at the top."""

from collections.abc import Mapping


def roots_of(parents: Mapping[str, str | None]) -> dict[str, str]:
    """Each session's furthest ancestor, even if that ancestor's own log is gone."""
    roots: dict[str, str] = {}
    for start in parents:
        path, name = {start}, start
        while name not in roots and (parent := parents.get(name)) and parent not in path:
            path.add(name := parent)
        roots |= dict.fromkeys(path, roots.get(name, name))
    return roots
