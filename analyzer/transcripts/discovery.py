"""Finds the transcript files that paths stand for."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_TRANSCRIPT_SUFFIX = re.compile(r"\.(jsonl|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)


def stem_of(path: Path) -> str:
    return _TRANSCRIPT_SUFFIX.sub("", path.name)


def subagent_folder(session_file: Path) -> Path:
    return session_file.parent / stem_of(session_file) / "subagents"


def files_under(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Transcripts below `folder`. Links are followed, but no folder is entered twice."""
    entered: set[Path] = set()
    for root, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := Path(root).resolve()) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders.sort()
        # macOS leaves a "._name" beside each file that it copies.
        wanted = (n for n in names if _TRANSCRIPT_SUFFIX.search(n) and not n.startswith("._"))
        yield from (Path(root, name) for name in sorted(wanted))


def session_files(path: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """A session's file with those of its subagents, or nothing if `path` is no file."""
    if path.is_file():
        yield path
        yield from _subagents_beside(path)
        if subagent_folder(path).is_dir():
            yield from files_under(subagent_folder(path), on_error)


def _subagents_beside(session_file: Path) -> Iterator[Path]:
    """Older clients put `agent-*.jsonl` beside the session, which only their rows name."""
    session = stem_of(session_file)
    if session.startswith("agent-"):
        return
    names_session = re.compile(rb'"sessionId":\s*"%s"' % re.escape(os.fsencode(session)))
    for sibling in sorted(session_file.parent.glob("agent-*.jsonl")):
        if sibling.is_file() and os.access(sibling, os.R_OK):
            with sibling.open("rb") as file:
                if names_session.search(file.read(65_536)):
                    yield sibling
