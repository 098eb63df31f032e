import csv
import errno
import io
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from analyzer.errors import InputError
from analyzer.render.exports import to_csv, write_rows
from analyzer.render.folder import MANIFEST, write_files
from tests.support import environment

OLD = {"a.csv": b"old", "gone.csv": b"old", "page.html": b"old"}
NEW = {"a.csv": b"new", "b.csv": b"new", "page.html": b"new"}
KILLED = f"""
import itertools, os, pathlib, sys
from analyzer.render.folder import write_files
calls = itertools.count()
def dying(call):
    return lambda *given: os._exit(9) if next(calls) == int(sys.argv[2]) else call(*given)
os.fsync, os.replace = dying(os.fsync), dying(os.replace)
write_files(pathlib.Path(sys.argv[1]), "replay", {NEW})
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def fill_disk_after(monkeypatch, writes):
    calls = count()

    def fsync(handle):
        if next(calls) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("writes", range(len(NEW) + 2))
def test_a_full_disk_leaves_the_last_report_as_it_was(monkeypatch, tmp_path, writes):
    write_files(tmp_path, "replay", OLD)
    before = contents(tmp_path)
    fill_disk_after(monkeypatch, writes)
    with pytest.raises(InputError, match="No space"):
        write_files(tmp_path, "replay", NEW)
    assert contents(tmp_path) == before
    assert {path.name for path in tmp_path.iterdir()} == set(before)


@pytest.mark.parametrize("step", range(2 * (len(NEW) + 2)))
def test_a_kill_leaves_whole_files_which_the_next_run_replaces(tmp_path, step):
    write_files(tmp_path, "replay", OLD)
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(step)], env=environment())
    assert killed.returncode == 9
    left = contents(tmp_path)
    del left[MANIFEST]
    assert left.items() <= OLD.items() | NEW.items()
    assert left.keys() >= OLD.keys() or left == NEW
    write_files(tmp_path, "replay", {"a.csv": b"next"})
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "a.csv"}


def test_a_full_disk_leaves_exported_rows_as_they_were(monkeypatch, tmp_path):
    Path("rows.csv").write_bytes(b"old")
    fill_disk_after(monkeypatch, 0)
    with pytest.raises(InputError, match="No space"):
        write_rows(pl.DataFrame({"a": [1]}), Path("rows.csv"))
    assert contents(tmp_path) == {"rows.csv": b"old"}


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_exported_rows_go_through_a_link_and_keep_the_mode():
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    write_rows(pl.DataFrame({"a": [1]}), Path("link.csv"))
    assert Path("real.csv").read_text() == "a\n1\n"
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


CELLS = ["\x1b[2J\x9b\r\u202e", "é\tb\nc", "=1", "-1", None]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(CELLS[:-1])])
def test_csv_escapes_what_acts_on_a_terminal_and_keeps_the_rest(kind):
    frame = pl.DataFrame({"\x1b]0;": pl.Series(CELLS, dtype=kind), "=n": range(5)})
    assert list(csv.reader(io.StringIO(to_csv(frame)))) == [
        [r"\x1b]0;", "'=n"],
        [r"\x1b[2J\x9b\r\u202e", "0"],
        ["é\tb\nc", "1"],
        ["'=1", "2"],
        ["-1", "3"],
        ["", "4"],
    ]
