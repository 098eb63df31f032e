"""Runs `analyze` as a user would, but with a home of its own, on copies of recorded logs."""

import json
import os
import shutil
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from click.testing import CliRunner

from analyzer.cli import main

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
    """In this process, which halves the time of a check."""
    environment = dict.fromkeys(os.environ) | {"HOME": str(home)}
    environment["ANALYZE_CACHE_DIR"] = str(ENGINE_CACHE)
    environment["ANALYZE_MANAGED_SETTINGS_DIR"] = str(home / "managed")
    words = [command, "logs", *map(str, arguments), "--json"]
    with chdir(home):
        result = CliRunner().invoke(main, words, env=environment)
    if result.exit_code:
        raise ProductError(result.stderr.strip().rpartition("\n")[2] or repr(result.exception))
    return json.loads(result.stdout)
