"""What an import brings with it, each in a fresh interpreter."""

import subprocess
import sys
from pathlib import Path

from analyzer.running import compiled
from tests.support import ROOT, environment


def loaded_by(*modules):
    """Every loaded module's name, with its file."""
    listing = "for name, each in [*sys.modules.items()]: print(name, getattr(each, '__file__', ''))"
    command = [sys.executable, "-c", f"import sys, {', '.join(modules)}\n{listing}"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    return dict(line.split(" ", 1) for line in done.stdout.splitlines())


def test_the_model_loads_without_the_engine_or_a_heavy_library():
    files = (ROOT / "analyzer/model").glob("[a-z]*.py")
    loaded = loaded_by(*(f"analyzer.model.{each.stem}" for each in files))
    assert "analyzer.model.thresholds" in loaded
    assert not loaded.keys() & {"analyzer.engine", "numpy", "polars", "duckdb", "llvmlite"}


def test_a_reader_loads_without_the_engine():
    assert "analyzer.engine" not in loaded_by("analyzer.agents.claude_code.reader")


def test_kept_machine_code_depends_on_exactly_the_source_that_it_is_made_from():
    loaded = loaded_by("analyzer.engine.loop", "analyzer.running.native.machine")
    package = ROOT / "analyzer"
    used = {Path(file) for name, file in loaded.items() if name.count(".") > 1}
    used = {path for path in used if path.is_relative_to(package)}
    covered = {path for pattern in compiled._SOURCE for path in package.glob(pattern)}
    assert covered == used | {package / "engine/__init__.py"}
