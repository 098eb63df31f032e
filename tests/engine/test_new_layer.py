"""Follows the recipe for a built-in layer, twice, in a copy of the package."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import COMMAND, ROOT, analyze_json, environment, steady
from tests.synthetic.builder import Session

ENGINES = ("interpreted", "compiled")
DECLARATIONS = """

@dataclass(slots=True)
class Periodic:
    LAYER = Layer("compacts", when="Every so many requests", what="A summary")
    enabled: bool = switch(False, "assumed", "Compact on a schedule")
    requests: int = setting(20, POSITIVE, "assumed", "How often")


@dataclass(slots=True)
class Fade:
    LAYER = Layer("clears", when="At every request", what="Shrinks old results by a tenth")
    enabled: bool = switch(False, "assumed", "Let old results fade")
"""

PERIODIC = """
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

# It edits every result at every request, which is far more than the journal first has room for.
FADE = """
from analyzer.engine.cache import break_at
from analyzer.engine.context import drop_result
from analyzer.engine.events import log_event
from analyzer.engine.primitives import inlined, jitable
from analyzer.engine.records import OK, Step
from analyzer.engine.state import Run
from analyzer.model.codes import code_of
from analyzer.model.layers.compacting import Fade

CODE = code_of(__name__)


@inlined
def due(run: Run, step: Step, rules: Fade) -> bool:
    return run.context.results > step.result_count


@jitable
def apply(run: Run, step: Step, rules: Fade) -> None:
    before, edited = run.context.tokens, run.context.rounds
    for index in range(run.context.results - step.result_count):
        held = run.work.held[index]
        if drop_result(run, index, held.tokens * 9 // 10, CODE):
            edited = min(edited, held.round)
    break_at(run, step, edited)
    log_event(run, step, CODE, OK, before, 0)
"""


def add_layers(folder):
    package = shutil.copytree(ROOT / "analyzer", folder / "analyzer")
    (package / "engine/layers/periodic.py").write_text(PERIODIC)
    (package / "engine/layers/fade.py").write_text(FADE)
    with (package / "model/layers/compacting.py").open("a") as file:
        file.write(DECLARATIONS)
    listing, first = package / "model/layers/__init__.py", "    output_limit:"
    entries = "    periodic: compacting.Periodic\n    fade: compacting.Fade\n"
    listing.write_text(listing.read_text().replace(first, entries + first))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    add_layers(folder := tmp_path_factory.mktemp("copy"))

    def run(*arguments):
        command = [*COMMAND, *map(str, arguments), "--json"]
        variables = environment(PYTHONPATH=str(folder))
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
        return json.loads(done.stdout), done.stderr

    return run


def test_a_layer_that_outgrows_the_journal_gives_the_same_totals_on_both_engines(run):
    session = Session().human().reads(40).reply()
    fork = session.mark()
    path = session.human().reads(40).reply().rewind(fork).human(50).reads(5).reply().write(Path())
    on = ("--set", "fade.enabled=true", "--set", "periodic.enabled=true")
    one, other = (run("replay", path, *on, "--engine", each)[0] for each in ENGINES)
    assert one == other
    assert all(each["fired"] > 1 for each in one["layers"][:2])
    assert [each["layer"] for each in one["layers"][:2]] == ["periodic", "fade"]


def test_it_shows_in_totals_tables_charts_and_warnings_and_disturbs_no_other(run):
    path = steady(70).write(Path())
    on = ("--set", "periodic.enabled=true", "--set", "periodic.requests=30")
    found, warnings = run("replay", path, *on, "--report", "out", "--warnings")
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
