"""Installs published agents from npm, and records their runs one at a time.

A run leaves FAMILY/VARIANT/ with logs/, the settings file, ledger.jsonl and, last, run.json.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from functools import cache
from pathlib import Path

from tests.lab.clients import CLIENTS

ROOT = Path(__file__).parents[2]
FAMILIES = Path(__file__).with_name("families.toml")
INSTALLED = Path(tempfile.gettempdir(), "lab-clients")
BY_VARIANT = ("variants", "sources", "compact_after")
NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def read_families(path=FAMILIES):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def plans_of(family, version):
    """What decides each variant's run."""
    shared = {key: value for key, value in family.items() if key not in BY_VARIANT}
    shared["package"] = f"{CLIENTS[family['agent']].package}@{version}"
    plans = {}
    for variant, values in family["variants"].items():
        plans[variant] = shared | {"values": values}
        plans[variant]["source"] = variant in family.get("sources", [variant])
        if turns := family.get("compact_after", {}).get(variant):
            plans[variant]["compact_after"] = turns
    return plans


@cache
def newest_version(agent):
    asked = ["npm", "view", CLIENTS[agent].package, "dist-tags.latest"]
    return subprocess.run(asked, check=True, capture_output=True, text=True).stdout.strip()


@cache
def install(agent, package):
    folder = INSTALLED / package.replace("/", "_")
    folder.mkdir(parents=True, exist_ok=True)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--prefix", "."]
    command = ["npm", "install", *flags, package, *CLIENTS[agent].beside]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "node_modules"


def is_recorded(plan, folder):
    if not (folder / "run.json").exists():
        return False
    about = json.loads((folder / "run.json").read_text())
    outcome = ("settings", "finished", "exits")
    return plan == {key: value for key, value in about.items() if key not in outcome}


def record(plan, folder, keep_requests=False):
    """A run that fails leaves no run.json, but its ledger and its screens or output are kept."""
    modules = install(plan["agent"], plan["package"])
    as_root = ["--map-root-user"] if os.geteuid() else []
    # The run cannot see /home, where `folder` may lie.
    with tempfile.TemporaryDirectory() as out:
        inside = [sys.executable, "-B", "-m", "tests.lab.inside", json.dumps(plan), modules, out]
        subprocess.run(
            ["unshare", *as_root, *NAMESPACES, *inside, *["--requests"] * keep_requests],
            cwd=ROOT,
            env={"PATH": f"{os.defpath}:/usr/sbin:/sbin"},
        )
        if (folder / "ledger.jsonl").exists():
            shutil.rmtree(folder)
        shutil.copytree(out, folder, dirs_exist_ok=True)
