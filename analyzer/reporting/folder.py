"""Writes a report's files into a folder, never over a file that analyze did not write."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from analyzer.errors import InputError

MANIFEST = ".analyze-report.json"
Manifest = dict[str, dict[str, str]]  # by command, each file's digest


def write_files(folder: Path, command: str, files: Mapping[str, bytes]) -> list[Path]:
    """Replaces the command's last report. A name that is taken gets a number."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        manifest = _read_manifest(folder / MANIFEST)
        listed = manifest.get(command, {})
        for path in folder.iterdir():
            if path.name in listed and _is_unchanged(path, listed[path.name]):
                path.unlink()
        written = {_create(folder / name, content): content for name, content in files.items()}
        manifest[command] = {path.name: _digest(content) for path, content in written.items()}
        (folder / MANIFEST).write_text(
            json.dumps(manifest, indent=1, sort_keys=True) + "\n", "utf-8"
        )
    except OSError as error:
        raise InputError(f"The report cannot be written to {folder} ({error.strerror}).") from error
    return list(written)


def _is_unchanged(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) == digest


def _read_manifest(path: Path) -> Manifest:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Manifest) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not analyze's list of report files. Move it away.") from error


def _create(wanted: Path, content: bytes) -> Path:
    path, number = wanted, 1
    while True:
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        else:
            return path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
