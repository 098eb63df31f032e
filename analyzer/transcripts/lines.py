"""A file's lines, decompressed and decoded, within the stated limits."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from analyzer.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LINE_LIMIT_CHARS = 128_000_000
SIZE_LIMIT_BYTES = 4_000_000_000
CHUNK = 1 << 20

_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)


class BrokenArchive(InputError):
    """Compressed data that stops or goes wrong partway."""


def check_size(size: int) -> None:
    if size > SIZE_LIMIT_BYTES:
        raise InputError(f"is larger than the limit of {SIZE_LIMIT_BYTES / 1e9:g} GB of text")


def read_lines(path: Path) -> Iterator[str | None]:
    """Each line, or None for one that is past the limit."""
    check_size(path.stat().st_size)
    with _opened(path) as stream:
        utf16 = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        if not isinstance(stream, io.BufferedReader):
            _check_expanded_size(stream)
    with _opened(path) as stream:
        text = io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", errors="replace")
        while line := text.readline(LINE_LIMIT_CHARS + 1):
            if len(line) <= LINE_LIMIT_CHARS or line.endswith("\n"):
                yield line
                continue
            while line and not line.endswith("\n"):
                line = text.readline(CHUNK)
            yield None


def _check_expanded_size(stream: IO[bytes]) -> None:
    """Expanding is far quicker than parsing, so an oversized archive is refused up front."""
    size = 0
    with suppress(*_DAMAGE):  # a damaged archive is read as far as it goes, and reported there
        while chunk := stream.read(CHUNK):
            size += len(chunk)
            check_size(size)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb", buffering=CHUNK) as file:
        magic = file.read(4)
        file.seek(0)
        try:
            if magic.startswith(_GZIP):
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            else:
                yield cast(IO[bytes], zstd.ZstdFile(file)) if magic == _ZSTANDARD else file
        except _DAMAGE as error:
            raise BrokenArchive(f"is a damaged or cut-off archive ({error})") from error
