"""One run of a job. `recording` starts this as the first process of namespaces of its own.

The agent gets an empty environment, an empty /home and no network but loopback.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import tomlkit

from tests.lab.clients import CLIENTS, HOME, PROJECT
from tests.lab.clock import Clock
from tests.lab.contents import Contents
from tests.lab.job import prompt_for, write_job, write_prefix
from tests.lab.masking import mask_log
from tests.lab.model import Model
from tests.lab.server import serve
from tests.lab.users import HeadlessUser, InteractiveUser

NOT_LOGS = shutil.ignore_patterns("log", "bin", "snapshot", "shell", "tool-*")


def isolate():
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("An agent runs only in namespaces of its own: use `python -m tests.lab`.")
    "".encode("idna")  # the server needs this codec, and Python itself may lie under /home
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "lab", "/home"], check=True)
    PROJECT.mkdir(parents=True)


def write_settings(path, plan, out):
    dumps = tomlkit.dumps if path.suffix == ".toml" else json.dumps
    settings = plan["values"]
    (out / path.name).write_text(dumps(settings))
    if status_line := settings.get("statusLine"):
        inputs = out / "status-line.jsonl"
        logged = f'input=$(cat); printf "%s\\n" "$input" >> {inputs}; printf %s "$input" | '
        command = f"{logged}{{ {status_line['command']}\n}}"
        settings = settings | {"statusLine": status_line | {"command": command}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dumps(settings))


def play(user, plan):
    job = plan["job"]
    for turn, pause in enumerate([*job.get("pauses", []), job.get("last_pause", 0)]):
        user.ask(prompt_for(turn))
        if turn + 1 in plan.get("compact_after", []):
            user.compact()
        if job.get("quits"):
            user.leave()
        user.pause(pause)
    user.leave()


def run(plan, modules, out, keep_requests):
    isolate()
    client = CLIENTS[plan["agent"]](modules, plan["model"])
    write_settings(HOME / client.settings, plan, out)
    script = write_job(plan["job"], PROJECT)
    contents = Contents(write_prefix(plan.get("prefix", {}), PROJECT))
    model = Model(uuid.uuid4().hex[:10], plan, script, client, contents, Clock(HOME / ".clock"))
    if keep_requests:
        (out / "requests").mkdir()
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(HOME), "PWD": str(PROJECT)}
    environment |= {"SHELL": "/bin/bash"}
    environment |= client.connect(serve(model, out / "requests" if keep_requests else None))
    try:
        kind = InteractiveUser if plan.get("interactive") else HeadlessUser
        user = kind(client, model, environment, out)
        play(user, plan)
    finally:
        (out / "ledger.jsonl").write_text("".join(json.dumps(e) + "\n" for e in model.ledger))
    shutil.copytree(HOME / client.logs, out / "logs", ignore=NOT_LOGS)
    for path in (out / "logs").rglob("*.jsonl"):
        mask_log(path)
    about = {"settings": Path(client.settings).name, "finished": model.finished}
    (out / "run.json").write_text(json.dumps(plan | about | {"exits": user.exits}))


if __name__ == "__main__":
    run(json.loads(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), "--requests" in sys.argv)
