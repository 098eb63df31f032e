"""Measures each speed target as a ratio, in one run. docs/benchmarks.md has the results.

python -m tests.benchmarks.speed FOLDER [--release COMMAND] [--ccusage COMMAND] [--kvleak COMMAND]
python -m tests.benchmarks.speed FOLDER --only-explore

Commands that are compared take turns, so that a busy machine slows both, and medians are reported.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from pytest import MonkeyPatch

from analyzer.experiment.workload import Workload
from analyzer.model.catalog import Catalog
from analyzer.model.grid import Grid
from analyzer.model.policy import load_policy
from analyzer.running.runner import Runner
from analyzer.trace.ownership import Filters
from tests.benchmarks.corpus import copy_folder, long_session
from tests.conftest import isolate
from tests.render.browser import browser_page
from tests.support import COMMAND, ROOT, history_of

COPIES, LONG_REQUESTS, ONE_TRANSCRIPT_BYTES = 10, 5_000, 3_000_000
GRID = {"window": "101k:200k:1k", "buffer": "1k:20k:1k"}
HEAVY = ("duckdb", "polars", "numpy", "llvmlite", "matplotlib", "tiktoken")
BARE_LOOP = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""
# The milliseconds from a move of the slider until its frame has been drawn.
SLIDER_MOVE = """async (slider, stop) => {
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input"));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - start;
}"""


def run(*command, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, check=True)


def command(*words, **variables):
    return partial(run, *words, **variables)


def cpu_of_commands():
    return sum(os.times()[2:4])


def race(rounds, *jobs, clock=time.perf_counter):
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = clock()
            job()
            taken.append(clock() - start)
    return [statistics.median(taken) for taken in times]


def report(work, ours, other, theirs):
    print(f"{work}: {ours:.2f} s, {ours / theirs:.2f} x {other} ({theirs:.2f} s)", flush=True)


def peak_megabytes(*words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen(list(map(str, words)), **quiet), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.05)
    return peak / 1e6


def starting(once):
    path = min(once.rglob("*.jsonl"), key=lambda p: abs(p.stat().st_size - ONE_TRANSCRIPT_BYTES))
    imports = command(sys.executable, "-c", "import duckdb, polars")
    ours, theirs = race(15, command(*COMMAND, "replay", path), imports)
    report(f"Replay of {path.stat().st_size / 1e6:.1f} MB", ours, "the imports", theirs)
    log = run(sys.executable, "-X", "importtime", "-m", "analyzer", "--help").stderr.decode()
    print("Heavy libraries that --help imports:", [name for name in HEAVY if name in log] or "none")


def status_line(rounds=21):
    """Alone: python -c "from tests.benchmarks.speed import status_line; status_line()"."""
    with tempfile.TemporaryDirectory() as name, MonkeyPatch.context() as patch:
        isolate(patch, Path(name))
        patch.setenv("ANALYZE_CACHE_DIR", name)
        transcript = long_session(Path(name, "long.jsonl"), LONG_REQUESTS)
        given = {
            "model": {"id": "claude-opus-5-6"},
            "workspace": {"project_dir": name},
            "transcript_path": str(transcript),
            "context_window": {"current_usage": {"cache_read_input_tokens": 242_000}},
        }

        def status(first):
            if first:
                Path(name, "status.json").unlink(missing_ok=True)
            sent = json.dumps(given).encode()
            subprocess.run([*COMMAND, "status"], input=sent, capture_output=True, check=True)

        imports = command(sys.executable, "-c", "import duckdb, polars")
        first, later, theirs = race(rounds, partial(status, True), partial(status, False), imports)
    report("The status line", later, "the imports", theirs)
    report("Its first run in a session", first, "the imports", theirs)


def tuning(folder, release, scratch):
    """A first run has an empty cache folder, and no store."""

    def tune(program, cache, first):
        if first:
            shutil.rmtree(scratch / cache, ignore_errors=True)
        run(*program, "tune", folder, ANALYZE_CACHE_DIR=str(scratch / cache))

    for name, first, rounds in (("The first tune", True, 3), ("A later tune", False, 7)):
        sides = partial(tune, COMMAND, "ours", first), partial(tune, [release], "theirs", first)
        ours, theirs = race(rounds, *sides)
        report(name, ours, "the release", theirs)


def widening(folder, release):
    hundred = ("sweep", folder, "--policy", "all-layers", "--vary", f"window={GRID['window']}")
    for name, program in {"Sweep": COMMAND, "The release's sweep": release and [release]}.items():
        if program:
            run(*program, *hundred)  # which compiles
            wider = command(*program, *hundred, "--vary", "buffer=1k:40k:1k")
            many, few = race(7, wider, command(*program, *hundred))
            report(f"{name} of 4,000 policies", many, "100", few)


def testing():
    """As in a fresh clone, the engine is compiled first."""
    with tempfile.TemporaryDirectory() as cache:
        (seconds,) = race(1, command("make", "-C", ROOT, "test", ANALYZE_CACHE_DIR=cache))
    print(f"make test: {seconds:.0f} s")


def loading(once, tenfold, store):
    def first_load(folder):
        store.unlink(missing_ok=True)
        run(*COMMAND, "load", folder, "--db", store)

    bare_loop = command(sys.executable, "-c", BARE_LOOP, tenfold)
    small, large, bare = race(5, partial(first_load, once), partial(first_load, tenfold), bare_loop)
    gigabytes = sum(path.stat().st_size for path in tenfold.rglob("*.jsonl")) / 1e9
    report(f"First load of {gigabytes:.1f} GB", large, "a json.loads loop", bare)
    report(f"Load of {COPIES} x the sessions", large, "once", small)
    store.unlink()
    print(f"Peak memory: {peak_megabytes(*COMMAND, 'load', tenfold, '--db', store):.0f} MB")


def totals(tenfold, store, ccusage):
    flags = ("claude", "daily", "--json", "--offline", "--mode", "calculate")
    ours, peer = race(
        11,
        command(*COMMAND, "usage", "--by", "day", "--json", tenfold, "--db", store),
        command(ccusage, *flags, CLAUDE_CONFIG_DIR=str(tenfold.parent)),
    )
    report("usage --by day", ours, "ccusage", peer)


def sweeping(once, tenfold, store, kvleak):
    vary = [word for axis in GRID.items() for word in ("--vary", "=".join(axis))]
    sweep = (*COMMAND, "sweep", "--policy", "all-layers", *vary, "--db", store)
    jobs = [command(*sweep, tenfold), command(*sweep, once)]
    if kvleak:
        jobs.append(command(kvleak, "tune", "--path", tenfold, "--since", "2020-01-01", "--json"))
    large, small, *peer = race(3, *jobs)
    report(f"Sweep of {COPIES} x the sessions", large, "once", small)
    for seconds in peer:
        report("Sweep of 2,000 policies", large, "kvleak tune", seconds)


def engines(tenfold, store):
    work = Workload(history_of(tenfold, store=store), Filters(), Catalog(), Runner("compiled"))
    policies = [load_policy("all-layers").changed(settings) for settings in Grid(GRID)]
    many, one = work.job(policies), work.job(policies[:1])
    fast, slow = race(
        3, partial(Runner("compiled").totals, many), partial(Runner("interpreted").totals, one)
    )
    rate = many.size / fast
    print(f"Engine: {rate / 1e6:.1f}M steps a second, {rate * slow / one.size:.0f} x interpreted")


def lengthening(scratch):
    short, long = (long_session(scratch / f"{n}.jsonl", n * LONG_REQUESTS) for n in (1, COPIES))
    small, large = race(3, *(command(*COMMAND, "replay", path) for path in (short, long)))
    report(f"One session {COPIES} x as long", large, f"{LONG_REQUESTS:,} requests", small)


def exploring(folder, tenfold, scratch):
    page, large = scratch / "page.html", scratch / "large.html"
    explore = command(*COMMAND, "explore", folder, "--output", page)
    explore()  # which compiles
    for unit, clock in (("wall", time.perf_counter), ("CPU", cpu_of_commands)):
        ours, theirs = race(3, explore, command(*COMMAND, "tune", folder), clock=clock)
        report(f"explore, {unit} time", ours, "tune", theirs)
    run(*COMMAND, "explore", tenfold, "--output", large)
    for name, path in (("The page", page), (f"The page of {COPIES} x the sessions", large)):
        print(f"{name}: {path.stat().st_size / 1e6:.1f} MB; a slider move, {sliding(path)}")


def sliding(path):
    """In the costliest session, to every stop in turn."""
    with browser_page() as page:
        page.goto(f"{path.as_uri()}#view=session")
        slider = page.locator("#window")
        stops = range(int(slider.get_attribute("max")) + 1)
        times = [slider.evaluate(SLIDER_MOVE, stop) for stop in stops]
    return f"median {statistics.median(times):.0f} ms and at most {max(times):.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Claude Code transcripts")
    parser.add_argument("--release", help="another release's `analyze`, installed apart")
    parser.add_argument("--ccusage")
    parser.add_argument("--kvleak")
    parser.add_argument("--only-explore", action="store_true", help="measure only that page")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # Neither analyze nor a peer may see this machine's own transcripts.
        (scratch / "home").mkdir()
        isolate(MonkeyPatch(), scratch / "home")
        os.environ["ANALYZE_CACHE_DIR"] = str(scratch / "engines")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        once, tenfold = (copy_folder(given.folder, scratch / f"x{n}", n) for n in (1, COPIES))
        store = scratch / "store.duckdb"
        exploring(given.folder, tenfold, scratch)
        if given.only_explore:
            return
        starting(once)
        status_line()
        if given.release:
            tuning(given.folder, given.release, scratch)
        widening(given.folder, given.release)
        loading(once, tenfold, store)
        if given.ccusage:
            totals(tenfold, store, given.ccusage)
        sweeping(once, tenfold, store, given.kvleak)
        engines(tenfold, store)
        lengthening(scratch)
        testing()


if __name__ == "__main__":
    main()
