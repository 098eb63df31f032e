"""On a real scheduler and two worker processes, all on 127.0.0.1."""

import json
import pickle
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import Client

from analyzer.errors import AnalyzeError
from analyzer.model.grid import Grid
from analyzer.model.policy import load_policy
from analyzer.running.runner import Runner
from analyzer.running.tables import with_fields
from tests.support import SAMPLES, analyze_json, environment, refusal, steady, workload

LOCAL_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    analyze_json("replay", SAMPLES, "--engine", "compiled")  # so that no worker has to compile
    folder, processes = tmp_path_factory.mktemp("dask"), []
    meeting = ("--scheduler-file", str(folder / "scheduler.json"))

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOCAL_ONLY, *meeting]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.append(subprocess.Popen(command, cwd=folder, env=environment(), **quiet))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder))
        for _ in range(600):
            if Path(meeting[1]).exists():
                break
            time.sleep(0.1)
        with Client(scheduler_file=meeting[1], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(Path(meeting[1]).read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("command", ["sweep", "tune"])
def test_results_are_identical_to_a_local_run(cluster, command):
    address, _ = cluster
    assert analyze_json(command, SAMPLES, "--scheduler", address) == analyze_json(command, SAMPLES)


def test_a_worker_killed_in_mid_run_changes_nothing(cluster):
    address, workers = cluster
    work = workload(SAMPLES, engine="compiled")
    grid = Grid({"window": "101k:200k:1k", "buffer": "1k:40k:1k"})
    job = work.job([load_policy("all-layers").changed(each) for each in grid])

    def kill_after_the_first_shard(done, total):
        if done == 1:
            assert total > 10
            workers[0].kill()

    remote = Runner(workers=4, scheduler=address, progress=kill_after_the_first_shard).totals(job)
    assert workers[0].wait(10)
    assert remote.totals.tolist() == work.local.totals(job).totals.tolist()


def test_a_users_layer_travels_with_its_shards(cluster):
    Path("mine.py").write_text(
        "import analyzer\n@analyzer.layer\ndef mine(context, most=0):\n"
        "    if context.tokens > most: context.clear(context.results[:-3])\n"
    )
    command = ("sweep", SAMPLES, "--layer", "mine.py", "--vary", "mine.most=60k,90k")
    found = analyze_json(*command, "--scheduler", cluster[0])
    assert found == analyze_json(*command)
    assert found["rows"][0]["simulated"] != found["rows"][1]["simulated"]


def test_a_fault_in_a_workers_engine_names_the_function(cluster):
    job = workload(steady(3)).job([load_policy("none")])
    broken = replace(job, steps=with_fields(job.steps, tariff=99))
    with pytest.raises(AnalyzeError, match=r"^The simulation .* IndexError in analyzer\.engine\."):
        Runner(scheduler=cluster[0]).totals(broken)


def test_only_numbers_travel():
    work = workload(steady(3, name="secret", project="/secret"))
    shard = work.job([load_policy("inferred")]).shard(slice(0, 1), slice(0, 1))
    assert b"secret" not in pickle.dumps(shard)
    assert b"claude" not in pickle.dumps(shard)


def test_an_unreachable_scheduler_gets_a_clear_error(monkeypatch):
    monkeypatch.setattr("analyzer.running.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        message = refusal("sweep", SAMPLES, "--scheduler", address)
    assert message == f"Error: No Dask scheduler answers at {address}."
