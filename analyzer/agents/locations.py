"""Where an agent looks for its settings files, when it is started in the current folder."""

import os
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class Scope(Enum):
    USER = auto()
    PROJECT = auto()
    MANAGED = auto()  # only an administrator can change it


class Location(NamedTuple):
    path: Path
    scope: Scope
    condition: str = ""  # when the agent reads it, if it does not do so by default


def exists(path: Path) -> bool:
    """False as well for a path inside a folder that this user may not enter."""
    return os.access(path, os.F_OK)


def repository_root() -> Path | None:
    here = Path.cwd()
    return next((each for each in (here, *here.parents) if exists(each / ".git")), None)


def main_checkout(root: Path) -> Path:
    """The checkout that `root` is a linked worktree of, or else `root` itself."""
    link = root / ".git"
    if link.is_file():
        pointer = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
        worktrees = Path(os.path.normpath(root / pointer)).parent
        if worktrees.parts[-2:] == (".git", "worktrees"):
            return worktrees.parent.parent
    return root


def folders_from(top: Path) -> list[Path]:
    """The folders from `top` down to the current one."""
    here = Path.cwd()
    return [each for each in (*reversed(here.parents), here) if each.is_relative_to(top)]


def own_and_project(own: Path, in_project: str) -> list[Location]:
    """The user's file, and then a file in the folder where the agent starts."""
    return [Location(own, Scope.USER), Location(Path.cwd() / in_project, Scope.PROJECT)]
