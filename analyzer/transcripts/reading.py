"""Reads one file: recognises its format, feeds each row to that reader and notes what is wrong."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from analyzer.errors import InputError
from analyzer.transcripts import lines
from analyzer.transcripts.reader import Reader
from analyzer.transcripts.records import Problem, Transcript
from analyzer.transcripts.repair import mend_surrogates, surviving_records

LINES_TO_RECOGNISE = 200
NESTING_LIMIT = 500
PROBLEMS_LISTED = 100

Line = tuple[int, str | None]
Readers = Sequence[type[Reader[Any]]]


class _Typed(msgspec.Struct):
    type: Any = None


def read_transcript(path: Path, stem: str, readers: Readers) -> Transcript:
    """Read `path` with the first reader that knows one of its rows.

    `stem` names a session that the file does not name itself. An InputError's message is the
    rest of a sentence that begins with the file's name.
    """
    try:
        numbered = (
            (number, line)
            for number, line in enumerate(lines.read_lines(path), 1)
            if line is None or not line.isspace()
        )
        reader_type, head = _recognise(numbered, readers)
        return _Feeder(reader_type(stem)).read(chain(head, numbered))
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error})") from error


def _recognise(numbered: Iterator[Line], readers: Readers) -> tuple[type[Reader[Any]], list[Line]]:
    head: list[Line] = []
    held = 0
    for number, line in numbered:
        head.append((number, line))
        for row in _objects(line or ""):
            for reader in readers:
                if reader.recognises(row):
                    return reader, head
        held += len(line or "")
        if len(head) == LINES_TO_RECOGNISE or held > lines.LINE_LIMIT_CHARS:
            break
    if not head:
        raise InputError("is empty")
    first = head[0][1]
    if first is None:
        raise InputError(f"begins with {_too_long()}")
    if first.lstrip().startswith("[") or first.strip() == "{":
        raise InputError("is not JSON Lines: it needs one object on each line, as from `jq -c`")
    raise InputError("is not a transcript in any format that analyze reads")


def _objects(line: str) -> list[dict[str, Any]]:
    if line.lstrip().startswith("["):
        return []
    line = mend_surrogates(line)
    try:
        return [msgspec.json.decode(line, type=dict[str, Any])]
    except (msgspec.DecodeError, RecursionError):
        return [json.loads(record) for record in surviving_records(line)]


def _too_long() -> str:
    return f"a line longer than the limit of {lines.LINE_LIMIT_CHARS:,} characters"


class _Feeder:
    def __init__(self, reader: Reader[Any]) -> None:
        self.reader = reader
        self.decode: Callable[[str], Any] = msgspec.json.Decoder(
            reader.row_type, strict=False
        ).decode
        self.problems: list[Problem] = []
        self.unlisted = 0
        self.number = 0

    def read(self, numbered: Iterator[Line]) -> Transcript:
        try:
            for self.number, line in numbered:
                if line is None:
                    self._note(f"skipped {_too_long()}")
                elif not self._feed(line):
                    self._repair(line)
        except lines.BrokenArchive as error:
            self._note(f"the rest is lost: this {error}")
        if self.unlisted:
            self.problems.append(Problem(None, f"has {self.unlisted:,} more bad lines"))
        reader = self.reader
        return Transcript(reader.name, reader.threads(), self.problems, reader.other_rows)

    def _feed(self, line: str) -> bool:
        """Returns False if the line is not JSON."""
        try:
            try:
                self.reader.feed(self.decode(line))
            except msgspec.ValidationError as error:
                self._misshapen(line, error)
        except msgspec.DecodeError:
            return False
        except RecursionError:
            self._note(f"skipped a record nested deeper than the limit of {NESTING_LIMIT} levels")
        while self.reader.doubts:
            self._note(self.reader.doubts.pop(), skipped=False)
        return True

    def _misshapen(self, line: str, error: msgspec.ValidationError) -> None:
        try:
            kind = msgspec.json.decode(line, type=_Typed).type
        except msgspec.ValidationError:
            kind = None
        if isinstance(kind, str) and not self.reader.needs(kind):
            self.reader.other_rows += 1
        else:
            self._note(f"skipped a record with an unusable value: {error}")

    def _repair(self, line: str) -> None:
        mended = mend_surrogates(line)
        if mended != line and self._feed(mended):
            return
        records = [record for record in surviving_records(mended) if self._feed(record)]
        if records:
            lost = len(mended.replace("\0", "").strip("\ufeff \t\n,")) > sum(map(len, records))
            rest = ", and skipped the rest" if lost else ""
            self._note(f"repaired a damaged line: kept {len(records)} whole record(s){rest}", lost)
        elif line.endswith("\n"):
            self._note("skipped a line that is not valid JSON")
        else:
            self._note("skipped an unfinished last line; the file may still be being written")

    def _note(self, message: str, skipped: bool = True) -> None:
        if len(self.problems) < PROBLEMS_LISTED:
            self.problems.append(Problem(self.number, message, skipped))
        else:
            self.unlisted += 1
