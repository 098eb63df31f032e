"""Finds the transcript files that paths stand for."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_TRANSCRIPT_SUFFIX = re.compile(r"\.(jsonl|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)
_DOCUMENT_SUFFIX = re.compile(r"\.json(\.gz|\.zst)?$", re.IGNORECASE)


def stem_of(path: Path) -> str:
    return _DOCUMENT_SUFFIX.sub("", _TRANSCRIPT_SUFFIX.sub("", path.name))


def subagent_folder(session_file: Path) -> Path:
    return session_file.parent / stem_of(session_file) / "subagents"


def is_document(path: Path) -> bool:
    return bool(_DOCUMENT_SUFFIX.search(path.name))


def _is_log(path: Path) -> bool:
    """A workflow keeps a journal of its agents beside their transcripts."""
    is_journal = stem_of(path) == "journal" and "workflows" in path.absolute().parts
    return bool(_TRANSCRIPT_SUFFIX.search(path.name)) and not is_journal


def files_under(
    folder: Path,
    on_error: Callable[[OSError], None],
    also: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """JSON Lines below `folder`, and other files that `also` takes. Links are followed, but no
    folder is entered twice."""
    entered: set[Path] = set()
    for root, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := Path(root).resolve()) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders.sort()
        # macOS leaves a "._name" beside each file that it copies.
        files = (Path(root, name) for name in sorted(names) if not name.startswith("._"))
        yield from (file for file in files if _is_log(file) or also(file))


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
