"""Guesses what a tool of someone's own does, from its name and one call's arguments."""

import re
from collections.abc import Mapping

from analyzer.transcripts.records import Use
from analyzer.transcripts.shell import file_touched_by

Texts = Mapping[str, str]  # a call's arguments that are text, by name

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
# In order of precedence, so that `get_search_results` searches.
_VERBS: dict[Use, str] = {
    "": "delete remove move rename copy mkdir",
    "edit": "edit patch replace insert modify append",
    "write": "write create save",
    "search": "search grep find glob list ls",
    "read": "read open view cat show",
    "shell": "run exec execute bash shell terminal sh cmd command python test tests",
}
_FILE_NAMES = frozenset({"file", "path", "filename", "filepath", "fname"})
_COMMAND_NAMES = ("command", "cmd", "script", "code")
_OPERATION_NAMES = ("command", "action", "operation", "mode")
# If a call has a file, words in the names of its other arguments tell what it does to it.
_BESIDE_A_FILE: dict[Use, str] = {
    "edit": "old new diff patch replace replacement",
    "write": "content contents text",
    "search": "pattern query regex",
}
_LOOKS_LIKE_FILE = re.compile(r"[\w.~-]{0,100}/[\w./@+-]{1,250}\.[A-Za-z]\w{0,4}")


def guess_use(tool: str, texts: Texts) -> Use:
    has_file = bool(guess_file_argument(texts))
    operation = next((texts[name] for name in _OPERATION_NAMES if name in texts), "")
    # An editor may be one tool, with an argument that says whether it views or edits.
    for name in (operation if has_file and operation.isidentifier() else "", tool):
        if (use := _first_named(_VERBS, _words(name))) is not None:
            return use if has_file or use not in ("edit", "write", "read") else _fileless(use, tool)
    names = {word for name in texts for word in _words(name)}
    if has_file:
        return _first_named(_BESIDE_A_FILE, names) or "read"
    if "command" in texts or "cmd" in texts or any(map(file_touched_by, texts.values())):
        return "shell"
    return "search" if names & {"pattern", "regex"} else ""


def guess_file_argument(texts: Texts) -> str:
    """The name of the argument that is a file, or ""."""
    lines = {name: text for name, text in sorted(texts.items()) if text and "\n" not in text}
    by_name = (name for name in lines if _FILE_NAMES.intersection(_words(name)[-2:]))
    by_value = (name for name in lines if _LOOKS_LIKE_FILE.fullmatch(lines[name]))
    found = (name for name in (*by_name, *by_value) if not _is_other_text(name))
    return next(found, "")


def guess_command(texts: Texts) -> str:
    named = (texts[name] for name in _COMMAND_NAMES if name in texts)
    return next(named, "") or next(filter(file_touched_by, texts.values()), "")


def _fileless(use: Use, tool: str) -> Use:
    """The use of a call with no file: `open_file` reads, but `create_ticket` writes no file."""
    words = _words(tool)
    return use if len(words) == 1 or {"file", "patch"}.intersection(words) else ""


def _is_other_text(name: str) -> bool:
    """Whether an argument only looks like a file, as `file_text` or a script's command does."""
    return name in _COMMAND_NAMES or _first_named(_BESIDE_A_FILE, _words(name)[-1:]) is not None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[:200])]


def _first_named(table: Mapping[Use, str], words: list[str] | set[str]) -> Use | None:
    return next((use for use, own in table.items() if set(own.split()).intersection(words)), None)
