"""Which folder a chat was held in. The chat itself has only a hash of that."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from analyzer.transcripts.tools import PATH_CHARS

_ROOT_FILE = ".project_root"


def project_root(folder: Path, hashed: str) -> str:
    """`folder` holds `chats`. An upgrade copies one that is named by the hash to a folder that
    states the root, and leaves the original beside it."""
    if root := _stated_root(folder):
        return root
    with suppress(OSError):
        return _roots_by_hash(folder.parent, folder.parent.stat().st_mtime_ns).get(hashed, hashed)
    return hashed


def _stated_root(folder: Path) -> str:
    with suppress(OSError):
        if (folder / _ROOT_FILE).is_file():
            with (folder / _ROOT_FILE).open(encoding="utf-8-sig", errors="replace") as file:
                return file.readline(PATH_CHARS).strip()
    return ""


@lru_cache(maxsize=8)
def _roots_by_hash(parent: Path, modified_ns: int) -> dict[str, str]:
    """On Windows the root is stated in lower case, so only the copied chats tie it to its hash."""
    folders = sorted(chats.parent for chats in parent.glob("*/chats"))
    roots = {folder: _stated_root(folder) for folder in folders}
    by_chat = {
        chat.name: root
        for folder, root in roots.items()
        if root
        for chat in folder.glob("chats/session-*")
    }
    copied = {
        folder.name: by_chat[chat.name]
        for folder, root in roots.items()
        if not root
        for chat in folder.glob("chats/session-*")
        if chat.name in by_chat
    }
    stated = filter(None, (_stated_root(each.parent) for each in parent.glob(f"*/{_ROOT_FILE}")))
    return copied | {hashlib.sha256(root.encode()).hexdigest(): root for root in stated}
