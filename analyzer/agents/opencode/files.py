"""Where OpenCode's settings files lie."""

import os
from pathlib import Path

from analyzer.agents.locations import Location, Scope, folders_from, repository_root

_NAMES = ("opencode.json", "opencode.jsonc")


def settings_files(own: Path) -> list[Location]:
    """Of plain files the nearest wins, and of `.opencode` folders the outermost."""
    folders = folders_from(repository_root() or Path(Path.cwd().anchor))

    def inside(scope: Scope, *places: Path) -> list[Location]:
        return [Location(place / name, scope) for place in places for name in _NAMES]

    def named_by(variable: str) -> list[Path]:
        return [Path(given).expanduser()] if (given := os.environ.get(variable)) else []

    hidden = (each / ".opencode" for each in reversed(folders) if each != Path.home())
    return [
        Location(own.with_name("config.json"), Scope.USER),
        *inside(Scope.USER, own.parent),
        *(Location(each, Scope.USER) for each in named_by("OPENCODE_CONFIG")),
        *inside(Scope.PROJECT, *folders, *hidden),
        *inside(Scope.USER, Path.home() / ".opencode", *named_by("OPENCODE_CONFIG_DIR")),
    ]
