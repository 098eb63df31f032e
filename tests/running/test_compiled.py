import subprocess
from pathlib import Path

from analyzer.policy.policy import load_policy
from analyzer.running import compiled
from analyzer.running.runner import Runner
from tests.support import COMMAND, SAMPLES, analyze, environment, steady, workload


def test_a_later_run_does_not_compile_again():
    arguments = ["replay", str(SAMPLES / "failure-spiral.jsonl"), "--engine", "compiled"]
    first = analyze(*arguments)
    later = subprocess.run(
        [*COMMAND, *arguments],
        env=environment(NUMBA_DEBUG_CACHE="1"),
        capture_output=True,
        text=True,
    )
    assert "Compiling" not in later.stderr
    assert "data loaded" in later.stdout
    assert "data saved" not in later.stdout
    assert later.stdout.endswith(first.stdout)


def test_the_first_run_says_that_it_is_compiling(monkeypatch):
    said = []
    monkeypatch.setattr(compiled, "is_ready", lambda: False)
    Runner("compiled", notify=said.append).totals(workload(steady(1)).job([load_policy("none")]))
    assert "Compiling" in said[0]


def test_a_change_in_any_layer_is_a_new_engine_kept_outside_the_package(monkeypatch, tmp_path):
    layer = tmp_path / "package/simulation/layers/new.py"
    layer.parent.mkdir(parents=True)
    monkeypatch.setattr(compiled, "_PACKAGE", tmp_path / "package")
    folders = set()
    for source in ("LIMIT = 1", "LIMIT = 2"):
        layer.write_text(source)
        folders.add(compiled._cache_folder.__wrapped__())
    assert len(folders) == 2
    assert not any(Path(folder).is_relative_to(tmp_path) for folder in folders)
