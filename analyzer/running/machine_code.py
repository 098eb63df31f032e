"""Keeps numba's machine code in a folder under a checksum, since numba runs whatever it finds."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

CHECKSUM = "sha256"


def is_sound(folder: Path) -> bool:
    """Whether the folder holds machine code, exactly as it was compiled."""
    try:
        return any(folder.glob("*/*.nbc")) and (folder / CHECKSUM).read_bytes() == _digest(folder)
    except OSError:
        return False


def kept_in(folder: Path, function: Callable[..., Any], **options: Any) -> Any:
    """`function` under numba, with any damaged code for it thrown away."""
    import numba

    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        if not is_sound(folder):
            for path in _files(folder):
                path.unlink(missing_ok=True)
    except OSError:
        return numba.njit(**options)(function)
    settings: Any = numba.config
    previous, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=True, **options)(function)
    finally:
        settings.CACHE_DIR = previous


def prepare(kernel: Any, folder: Path, arguments: Sequence[object]) -> None:
    """Load or compile what `kept_in` gave, for these arguments."""
    import numba

    if kernel.signatures:
        return
    with suppress(OSError):  # on a full disk the code still runs, and is only not kept
        kernel.compile(tuple(map(numba.typeof, arguments)))
        if kernel.stats.cache_path and kernel.stats.cache_misses:
            (folder / CHECKSUM).write_bytes(_digest(folder))


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*.nb[ci]"))


def _digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, _files(folder)))).hexdigest().encode()
