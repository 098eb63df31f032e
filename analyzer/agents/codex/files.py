"""Where Codex's settings files lie."""

import os
from pathlib import Path

from analyzer.agents.document import read_document
from analyzer.agents.locations import (
    Location,
    Scope,
    exists,
    folders_from,
    main_checkout,
    repository_root,
)

FILE_NAME = "config.toml"
_PROFILE_SUFFIX = f".{FILE_NAME}"


def settings_files(own: Path) -> list[Location]:
    """The user's file, its profiles, and one in each folder from the repository's root down."""
    root, trust = repository_root() or Path.cwd(), _trust_levels(own)

    def condition(folder: Path) -> str:
        deciding = (each for each in (folder, root, main_checkout(root)) if each in trust)
        is_trusted = trust.get(next(deciding, folder)) == "trusted"
        return "" if is_trusted else "once you trust this project in Codex"

    return [
        Location(own, Scope.USER),
        *(
            Location(each, Scope.USER, f"with --profile {each.name.removesuffix(_PROFILE_SUFFIX)}")
            for each in sorted(own.parent.glob(f"*{_PROFILE_SUFFIX}"))
        ),
        *(
            Location(each / ".codex" / FILE_NAME, Scope.PROJECT, condition(each))
            for each in folders_from(root)
        ),
    ]


def beneath_profile(path: Path) -> Path | None:
    """A profile holds only what differs from the config.toml beside it."""
    base = path.with_name(FILE_NAME)
    return base if path.name.endswith(_PROFILE_SUFFIX) and exists(base) else None


def _trust_levels(own: Path) -> dict[Path, object]:
    projects = read_document(own).get("projects") if exists(own) else None
    return {
        Path(os.path.realpath(folder)): entry.get("trust_level")
        for folder, entry in (projects.items() if isinstance(projects, dict) else ())
        if isinstance(entry, dict) and "\0" not in folder
    }
