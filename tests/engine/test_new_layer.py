"""A built-in layer is one file and one line: add one to a copy of the package, and look for it."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.support import COMMAND, ROOT, analyze_json, environment, steady

DECLARATION = """

@dataclass(slots=True)
class Periodic:
    LAYER = Layer("compacts", when="Every so many requests", what="A summary")
    enabled: bool = switch(False, "assumed", "Compact on a schedule")
    requests: int = setting(20, POSITIVE, "assumed", "How often")
"""

BEHAVIOUR = """
from dataclasses import dataclass

from analyzer.engine import compaction
from analyzer.engine.primitives import inlined
from analyzer.engine.records import Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.compacting import Periodic

CODE = code_of(__name__)


@dataclass(slots=True)
class State:
    waited: int


@inlined
def due(run: Run, step: Step, rules: Periodic) -> bool:
    run.context.periodic.waited += 1
    return run.context.periodic.waited == rules.requests


@inlined
def apply(run: Run, step: Step, rules: Periodic) -> None:
    run.context.periodic.waited = 0
    compaction.summarise(run, step, CODE, run.context.rounds, 0)
"""


def test_it_shows_in_totals_tables_charts_and_warnings_and_disturbs_no_other():
    package = shutil.copytree(ROOT / "analyzer", Path("copy/analyzer"))
    (package / "engine/layers/periodic.py").write_text(BEHAVIOUR)
    with (package / "model/layers/compacting.py").open("a") as file:
        file.write(DECLARATION)
    listing, first = package / "model/layers/__init__.py", "    output_limit:"
    entry = "    periodic: compacting.Periodic\n"
    listing.write_text(listing.read_text().replace(first, entry + first))
    path = steady(70).write(Path())

    def run(*arguments):
        command = [*COMMAND, *map(str, arguments), "--json"]
        done = subprocess.run(
            command, env=environment(PYTHONPATH="copy"), capture_output=True, text=True, check=True
        )
        return json.loads(done.stdout), done.stderr

    on = ("--set", "periodic.enabled=true", "--set", "periodic.requests=30")
    found, warnings = run("replay", path, *on, "--report", "out")
    assert found["simulated"]["compactions"] == 2
    assert [(each["layer"], each["request_number"]) for each in found["events"]] == [
        ("periodic", 30),
        ("periodic", 60),
    ]
    assert (found["layers"][0]["layer"], found["layers"][0]["fired"]) == ("periodic", 2)
    assert "No recording to check against: periodic" in warnings
    assert "periodic" in Path("out/replay-timeline-1.svg").read_text()
    assert Path("out/replay-trigger-points.svg").exists()

    seeded = ("replay", path, "--window", "60k", "--set", "summary.failure_rate=0.5")
    found, _ = run(*seeded)
    assert {each["outcome"] for each in found["events"]} >= {"ok", "failed"}
    assert found["events"] == analyze_json(*seeded)["events"]
