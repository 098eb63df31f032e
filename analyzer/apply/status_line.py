"""Puts `analyze status` into Claude Code's settings, and takes it out.

Its changes are recorded apart from those of `tune`, which must neither judge nor undo them.
"""

import shlex
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from analyzer.agents.claude_code import AGENT
from analyzer.agents.claude_code.tuning import TUNABLE
from analyzer.agents.locations import exists
from analyzer.agents.tunable import Edits, look_up
from analyzer.apply import changes
from analyzer.apply.changes import Change
from analyzer.status.line import BESIDE

RECORDS = "status-line.json"
KEY = "statusLine"
COMMAND, REFRESH = (KEY, "command"), (KEY, "refreshInterval")
REFRESH_SECONDS = 60  # the cache's minutes run down between replies


def installation() -> Change | None:
    """The change that installs ours, if needed. Another status line stays, as its argument."""
    content = _content()
    old = look_up(content, COMMAND)
    theirs = old if _beside(old) is None else _beside(old)
    words = [*_program(), "status", *([BESIDE, str(theirs)] if theirs else [])]
    edits: Edits = {(KEY, "type"): "command", COMMAND: shlex.join(words)}
    edits[REFRESH] = look_up(content, REFRESH) or REFRESH_SECONDS
    return _change({key: value for key, value in edits.items() if look_up(content, key) != value})


def removal() -> Change | None:
    """The change that removes ours, if needed. It works in a copied file too, with no record."""
    content = _content()
    if (theirs := _beside(look_up(content, COMMAND))) is None:
        return None
    edits: Edits = {COMMAND: theirs} if theirs else {(KEY,): None}
    record = _last_installation()
    added = [each.new for each in record.entries if each.key == REFRESH] if record else []
    if theirs and look_up(content, REFRESH) in added:
        edits[REFRESH] = None
    change = _change(edits)
    if change and record and record.after == change.before:
        return replace(change, after=record.before or "")
    return change


def make(change: Change, time_ms: int) -> None:
    last = changes.applied(RECORDS)[-1:]
    if last and (last[0].before or "", last[0].after) == (change.after, change.before):
        changes.undo(RECORDS)  # which also removes a file that the installation made
    else:
        changes.apply([change], time_ms, RECORDS)


def hidden_by() -> list[Path]:
    """The stronger files that have a status line of their own."""
    own = _own_file()
    files = [each.path for each in TUNABLE.files(own) if not each.condition]
    others = {each.resolve() for each in (*files, *TUNABLE.managed_files()) if exists(each)}
    return [each for each in sorted(others - {own.resolve()}) if KEY.encode() in each.read_bytes()]


def _own_file() -> Path:
    return AGENT.home() / "settings.json"


def _content() -> dict[str, Any]:
    return changes.content_of(AGENT.name, _own_file()) if exists(_own_file()) else {}


def _change(edits: Edits) -> Change | None:
    return changes.prepare(AGENT.name, _own_file(), edits, {}, {}, 0) if edits else None


def _last_installation() -> Change | None:
    """The last change that put our command in the place of another, or of none."""
    for change in reversed(changes.applied(RECORDS)):
        replaced = [each.old for each in change.entries if each.key == COMMAND]
        if change.path == str(_own_file().absolute()) and replaced and _beside(*replaced) is None:
            return change
    return None


def _program() -> list[str]:
    """Our command, by its whole path since PATH may differ. `-P` keeps a project's modules out."""
    script = Path(sys.argv[0])
    if script.stem == "analyze":
        return [script.absolute().as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "analyzer"]


def _beside(command: Any) -> str | None:
    """The command that ours also runs, or "" for none. None if `command` is not ours."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return None
    theirs = words.pop() if words[-2:-1] == [BESIDE] else ""
    match words[: -1 if theirs else None]:
        case [program, "status"] if Path(program).stem == "analyze":
            return theirs
        case [_, "-P", "-m", "analyzer", "status"] | [_, "-m", "analyzer", "status"]:
            return theirs
    return None
