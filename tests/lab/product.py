"""Runs `analyze` as a user would, but with a home of its own, on copies of recorded logs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.lab.recording import ROOT

ENGINE_CACHE = os.environ.get("ANALYZE_CACHE_DIR", Path(tempfile.gettempdir(), "lab-engine"))


class ProductError(Exception):
    pass


@contextmanager
def home_with(*runs):
    """A folder whose logs/ holds the runs' logs, which keeps the ledgers from the product."""
    with tempfile.TemporaryDirectory() as home:
        for number, run in enumerate(runs):
            shutil.copytree(run.folder / "logs", Path(home, "logs", str(number)))
        yield Path(home)


def analyze(home, command, *arguments):
    environment = {"HOME": home, "PYTHONPATH": ROOT, "ANALYZE_CACHE_DIR": ENGINE_CACHE}
    environment["ANALYZE_MANAGED_SETTINGS_DIR"] = home / "managed"
    words = [sys.executable, "-m", "analyzer", command, "logs", *arguments, "--json"]
    done = subprocess.run(words, cwd=home, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise ProductError(done.stderr.strip().rpartition("\n")[2])
    return json.loads(done.stdout)
