"""Notices when an agent's log has changed under its reader.

A reader says what it passed over, and lists what it knows to be harmless. Anything else is drift
if its name or its keys suggest usage, messages or edits of the history. Only names are kept.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from analyzer.transcripts.records import Drift, Holds

KINDS_LISTED = 20  # for one file; the rest are counted together
ROWS_SAMPLED = 50  # of a table
REPEATS = 3  # a decoding error that a file has this often is drift, and not damage
DEPTH = 8

_NAME = re.compile(r"[$@]?[A-Za-z][\w./:$-]{0,79}", re.ASCII)
_VERSION = re.compile(r"v?\d[\w.+-]{0,39}", re.ASCII)
_COUNT = re.compile(r"(?i)token|usage|cache_?(read|write|creat)|cost")
_NOT_A_COUNT = re.compile(
    r"(?i:max|limit|budget|window|threshold|percent|remaining|duration|second|expir|version)"
    r"|(_ms|Ms|_at|At|_id|Id)$"
)
_MESSAGE = re.compile(
    r"(?i)role|messages?|contents?|parts|text|output|arguments|tool_?(calls?|results?)"
)
# Beside complete counts, these only break them down, add them up or price them.
_BREAKDOWN = re.compile(r"(?i)total|details|reasoning|thinking|thought|cost|context|estimat")
_TOKENS = re.compile(r"(?i)(token|cache)[^.]*$")
_EDIT = re.compile(
    r"(?i)^\$|compact|compress|condens|summar|rewind|rewound|roll(ed)?[_-]?back|prun|truncat"
    r"|(?<!dis)patch|snip(?!pet)|collaps|tombstone|evict|mask"
)
# These verbs tell of an edit only with something to apply it to.
_CHANGE = re.compile(r"(?i)revert|replace|clear|remov|delet|drop|edit|reset|rewrit|trim|supersed")
_CHANGED = re.compile(r"(?i)message|context|history|conversation|content|result|turn|target|ids$")
_ALWAYS_COUNTED = re.compile(r"(?i)(^|\.)(in|out|prompt|completion|candidates)[^.]*$")
_RESHAPED = re.compile(
    r"(Expected `[^`]*`, got `\w+`|Object missing required field `(?P<field>\w+)`)"
    r"( - at `\$\.(?P<at>[\w.]+)`)?"
)
_INDEX = re.compile(r"\[[\d.]+\]")
# What a person, a model or a tool wrote may have any keys, and they are conversation text.
_WRITTEN = re.compile(r"content|parts|args|arguments|toolCalls|tool_calls|toolUseResult")


def named(name: object) -> str:
    """A name for a warning. What does not look like an identifier could be conversation text."""
    return f"`{name}`" if isinstance(name, str) and _NAME.fullmatch(name) else "(not a name)"


def _parsed(content: Any) -> Any:
    if isinstance(content, str | bytes | msgspec.Raw):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(content)
    return content


def _fields(value: Any, path: str = "", depth: int = DEPTH) -> Iterator[tuple[str, str, Any]]:
    """The dotted path, key and value of each field that is zero or not empty. Lists add no step."""
    if isinstance(value, list) and depth:
        for item in value:
            yield from _fields(item, path, depth - 1)
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            if item or item == 0:
                yield f"{path}{key}", key, item
                if isinstance(item, dict | list) and not _WRITTEN.fullmatch(key):
                    yield from _fields(item, f"{path}{key}.", depth - 1)


def _is_count(path: str, value: Any) -> bool:
    is_number = type(value) in (int, float) or (isinstance(value, str) and value.isdigit())
    return is_number and _names_a_count(path)


@lru_cache(maxsize=1_024)
def _names_a_count(path: str) -> bool:
    return bool(_COUNT.search(path)) and not _NOT_A_COUNT.search(path)


def _first_of(paths: Collection[str]) -> str:
    """Picks the count to name in a warning: output or input, since rows may leave out zeros."""
    return min(
        paths, key=lambda path: (not _ALWAYS_COUNTED.search(path), "out" not in path.lower(), path)
    )


def signs_in(name: str, content: Any) -> set[Holds]:
    """What a row of this name looks as if it holds."""
    changes = _CHANGE.search(name)
    edits = _EDIT.search(name) or (changes and _CHANGED.search(name))
    signs: set[Holds] = {"edits"} if edits else set()
    for path, key, value in _fields(_parsed(content), "usage." if _COUNT.search(name) else ""):
        if not value:
            continue
        if _is_count(path, value):
            signs.add("usage")
        elif _MESSAGE.fullmatch(key) and isinstance(value, str | list | dict):
            signs.add("messages")
        if (changes and _CHANGED.search(key)) or (
            isinstance(value, list | dict)
            and (_EDIT.search(key) or (_CHANGE.search(key) and _CHANGED.search(key)))
        ):
            signs.add("edits")
    return signs


class DriftWatch:
    """What one file holds that its reader does not know."""

    def __init__(self) -> None:
        self.row: Any = None  # the row being read: JSON text, or decoded
        self.version = ""  # of the client, where a reader knows better than its last request
        self.session = ""  # of the rows being fed, where a file holds many
        self._rows: Counter[tuple[str, str, str]] = Counter()  # by kind, version and session
        self._holds: dict[str, set[Holds]] = {}
        self._misshapen: Counter[str] = Counter()
        self._responses = 0

    def __bool__(self) -> bool:
        return bool(self._rows)

    def note(self, kind: str, holds: Collection[Holds], rows: int = 1) -> None:
        """Counts drift. `kind` completes "12 rows ...", and quotes names only through `named`."""
        if holds:
            if kind not in self._holds and len(self._holds) >= KINDS_LISTED:
                kind = "of still other kinds"
            self._holds.setdefault(kind, set()).update(holds)
            self._rows[kind, self.version, self.session] += rows

    def check_counts(self, known: Collection[str], complete: bool, sampled: bool = True) -> None:
        """Look in a response's row for counts outside the `known` dotted paths.

        A format changes for good, so `complete` rows, which count the prompt and the output, are
        only sampled. Pass `sampled=False` for a row that lacks an optional count.
        """
        self._responses += 1
        if complete and sampled and not self and self._responses.bit_count() > 1:
            return
        unknown = {
            path: value
            for path, _, value in _fields(_parsed(self.row))
            if _is_count(path, value)
            and path not in known
            and not any(path.startswith(f"{each}.") for each in known)
            and not (complete and (_BREAKDOWN.search(path) or not _TOKENS.search(path)))
        }
        if any(unknown.values()):
            self.note(f"with the unknown count {named(_first_of(unknown))}", ["usage"])

    def check_message(self) -> None:
        """Notes where the content has moved to, in a row whose message lacks it."""
        for path, key, value in _fields(_parsed(self.row)):
            is_content = isinstance(value, list) or (key != "role" and _MESSAGE.fullmatch(key))
            if is_content and value and path == f"message.{key}":
                self.note(f"with the unknown field {named(path)}", ["messages"])
                return

    def check_moved(self, what: str, key: str) -> None:
        """Notes content that is not under its usual key, unless the row is simply empty."""
        self.note(f"with {what} that is not under `{key}`", signs_in("", self.row) & {"messages"})

    def check_parts(self, known: Collection[str]) -> None:
        """Notes a part of the row's message that holds something, but under no `known` key."""
        for _, key, value in _fields(_parsed(self.row)):
            for part in value if key in ("content", "parts") and isinstance(value, list) else ():
                keys = [name for name in part if part[name]] if isinstance(part, dict) else []
                if keys and not any(name in known for name in keys):
                    self.note(f"with the unknown part {named(keys[0])}", ["messages"])
                    return

    def check_shape(self, complaint: str) -> None:
        """Notes a decoding error once it has repeated: damage is rare, but a new shape recurs."""
        if found := _RESHAPED.fullmatch(_INDEX.sub("", complaint)):
            place = ".".join(filter(None, (found["at"], found["field"])))
            kind = f"{'without' if found['field'] else 'with a new shape of'} {named(place)}"
            self._misshapen[kind] += 1
            if (rows := self._misshapen[kind]) >= REPEATS:
                self.note(kind, signs_in("", self.row), rows if rows == REPEATS else 1)

    def check_tables(self, database: sqlite3.Connection, known: Collection[str]) -> None:
        """Notes unknown tables. Nothing says whose rows they hold, so all sessions are in doubt."""
        self.session = ""
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY 1"
        for (table,) in database.execute(listed).fetchall():
            if table in known or table.startswith("sqlite_"):
                continue
            quoted = '"' + table.replace('"', '""') + '"'
            sample = database.execute(f"SELECT * FROM {quoted} LIMIT {ROWS_SAMPLED}")
            columns = [each[0] for each in sample.description]
            if rows := [dict(zip(columns, map(_parsed, row), strict=True)) for row in sample]:
                holds = signs_in(table, rows)
                if "message" in table.lower():
                    holds.add("messages")
                (count,) = database.execute(f"SELECT count(*) FROM {quoted}").fetchone()
                self.note(f"in the unknown table {named(table)}", holds, count)

    def found(self, agent: str, version: str, sessions: Sequence[str]) -> list[Drift]:
        """The drift in this file. Rows that name no session mark all `sessions`, but count once."""
        return [
            Drift(
                agent,
                stated if _VERSION.fullmatch(stated := own_version or version) else "",
                each,
                kind,
                " ".join(sorted(self._holds[kind])),
                0 if number else rows,
            )
            for (kind, own_version, session), rows in self._rows.items()
            for number, each in enumerate([session] if session else sessions or [""])
        ]
