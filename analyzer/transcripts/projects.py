"""Which project a working folder belongs to."""

import re

_WORKTREE = re.compile(r"[/\\](?:\.claude[/\\]|\.)worktrees[/\\].*")


def project_of(folder: str) -> str:
    """A worktree inside a project belongs to that project."""
    return _WORKTREE.sub("", folder)
