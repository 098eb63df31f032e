"""Builds large inputs from any folder of Claude Code transcripts, by copying it under fresh ids."""

import re
import zlib
from itertools import cycle
from pathlib import Path

from tests.synthetic.builder import Session

UUID = re.compile(rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
PREFIXED_ID = re.compile(rb'"(msg|req|toolu)_')


def fresh(content, copy):
    """The same text with ids that no other copy has."""
    if not copy:
        return content
    content = UUID.sub(lambda found: b"%08x" % zlib.crc32(found[0], copy), content)
    return PREFIXED_ID.sub(rb'"\1_c%d' % copy, content)


def copy_folder(source, home, copies):
    """Laid out as a client's folder, `home/projects/*/*.jsonl`, so that peers can read it too."""
    for copy in range(copies):
        for path in sorted(source.rglob("*.jsonl")):
            name = fresh(str(path.relative_to(source)).encode(), copy).decode()
            project, *rest = Path(name).parts if "/" in Path(name).as_posix() else ("all", name)
            target = home.joinpath("projects", f"{project}-{copy}", *rest)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(fresh(path.read_bytes(), copy))
    return home / "projects"


def joined_rows(source, size, first_copy):
    """The rows of one transcript of `size` bytes: the folder's own, one after another."""
    paths, rows = sorted(source.rglob("*.jsonl")), []
    for copy, path in enumerate(cycle(paths), first_copy):
        for row in fresh(path.read_bytes(), copy).splitlines():
            rows.append(row + b"\n")
            if (size := size - len(rows[-1])) <= 0:
                return rows
    raise ValueError(f"{source} holds no transcript")


def long_session(path, requests):
    """One made-up session that keeps compacting."""
    session = Session("long")
    session.human()
    for number in range(requests):
        if session.context > 167_000:
            session.compact()
        session.read(f"/app/file{number % 300}.py", 1_200)
    return session.write(path)
