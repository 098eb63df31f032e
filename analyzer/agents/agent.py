"""What an agent's folder declares."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from analyzer.agents.behaviour import Behaviour, Client, Table
from analyzer.agents.document import Document, read_document
from analyzer.model.kinds import Value


def folder_from(variable: str, usual: str) -> Path:
    """The folder that `variable` names, or the usual one below the user's home."""
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser()


@dataclass(frozen=True)
class SettingsFormat:
    file_name: str
    # Turns a document into our settings, for one client.
    translate: Callable[[Document, Client, Behaviour], dict[str, Value]]
    own_keys: frozenset[str]  # dotted; they tell its file from other agents'
    # What it allows beyond strict JSON.
    comments: bool = False
    trailing_commas: bool = False
    # The file that it reads beneath the given one, if that holds only what differs.
    beneath: Callable[[Path], Path | None] = lambda path: None

    def read(self, path: Path) -> dict[str, Any]:
        return read_document(path, self.comments, self.trailing_commas)


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    folder: Path  # of its code, with behaviour.toml
    home_variable: str = ""
    usual_home: str = ""  # below the user's own
    logs: tuple[str, ...] = ()  # below its home
    settings: SettingsFormat | None = None
    below_variable: str = ""  # where the variable names a folder above its home
    more_logs: Callable[[], list[Path]] = list  # outside its home

    def home(self) -> Path:
        if given := os.environ.get(self.home_variable):
            return Path(given, self.below_variable).expanduser()
        return Path.home() / self.usual_home

    def log_folders(self) -> list[Path]:
        return [self.home() / each for each in self.logs] + self.more_logs()

    @cached_property
    def table(self) -> Table:
        return Table(self.folder / "behaviour.toml")
