"""What holds for a session whatever its size. It is cached until something it rests on changes."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from analyzer.version import VERSION

SESSIONS_CACHED = 20
DAY_SECONDS = 86_400


class Session(NamedTuple):
    model: str
    version: str
    model_window: int  # 0 if the client does not say
    fast: bool


class Terms(NamedTuple):
    trigger: int | None = None
    window: int | None = None
    ttl: str = "5m"
    prices: dict[str, float] | None = None  # USD a token
    long_prices: tuple[int, float, float] = (0, 1, 1)  # above a size: input and output multiples
    sizes: dict[str, int] | None = None  # of a compaction; None if /compact is turned off
    calibrated: bool = False
    plan: str | None = None
    habits: dict[str, int] | None = None
    problem: str | None = None


def terms_of(session: Session) -> Terms:
    """For a session that was started in the current folder."""
    folder = os.environ.get("ANALYZE_CACHE_DIR") or user_cache_path("analyze", appauthor=False)
    cache, kept = Path(folder, "status.json"), []
    with suppress(OSError, ValueError, TypeError):
        for files, variables, stamp, terms in json.loads(cache.read_bytes()):
            if stamp == _stamp(session, files, variables):
                return Terms(*terms)
            kept.append([files, variables, stamp, terms])
    from analyzer.files import make_private_folder, replace_file
    from analyzer.status.resolving import VARIABLES, files_read, resolve

    files = files_read()
    stamp = _stamp(session, files, VARIABLES)  # first, so that an edit made meanwhile is noticed
    found = resolve(session)
    newest = [[files, VARIABLES, stamp, found], *kept][:SESSIONS_CACHED]
    with suppress(OSError):
        make_private_folder(cache.parent)
        replace_file(cache, json.dumps(newest).encode(), private=True)
    return found


def _stamp(session: Session, files: list[str], prefixes: Any) -> int:
    """A checksum, since a variable may hold a key. The day is in it because prices have dates."""
    starts = tuple(prefixes)
    variables = sorted(each for each in os.environ.items() if each[0].startswith(starts))
    facts = [VERSION, time.time() // DAY_SECONDS, Path.cwd(), session, variables]
    for path in files:
        with suppress(OSError):
            status = Path(path).stat()
            facts += [path, status.st_mtime_ns, status.st_ctime_ns, status.st_size]
    return zlib.crc32(ascii(facts).encode())
