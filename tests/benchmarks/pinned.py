"""Pins every command's JSON, so that a refactoring can show that it changed no answer.

    python -m tests.benchmarks.pinned CHECKOUT PINS FOLDER...

It runs the `analyze` of CHECKOUT on each FOLDER of transcripts. An answer that is not yet in the
folder PINS is saved there; any other is compared with the saved one.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = (
    "replay",
    "replay --policy all-layers --window 120k --set summary.failure_rate=0.3",
    "replay --policy today --ttl 1h",
    "sweep",
    "sweep --vary window=100k,150k,250k --vary ttl=5m,1h --by model",
    "compare --policy inferred --policy masking --policy none --policy collapse --policy pi",
    "tune",
    "tune --plan api --set summary.tokens=6000",
    "validate",
    "usage",
    "usage --by content",
    "usage --by block --timezone UTC",
    "sql FROM/**/sessions",
    "sql FROM/**/cache_breaks",
)
DIFFERENCES_SHOWN = 5


def answer(checkout, words, folder):
    with tempfile.TemporaryDirectory() as home:
        kept = {name: os.environ[name] for name in ("ANALYZE_CACHE_DIR",) if name in os.environ}
        done = subprocess.run(
            [sys.executable, "-m", "analyzer", *words, str(folder), "--json"],
            env={"HOME": home, "PYTHONPATH": str(checkout), **kept},
            cwd=home,
            capture_output=True,
            text=True,
        )
    return json.loads(done.stdout.replace(home, "~")) if done.stdout else done.stderr


def differences(old, new, place=""):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, "absent"), new.get(key, "absent"), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{number}]")
    elif old != new:
        yield f"{place}: {str(old)[-200:]} -> {str(new)[-200:]}"


def main(checkout, pins, *folders):
    pins.mkdir(parents=True, exist_ok=True)
    compared = changed = 0
    for folder in folders:
        for command in COMMANDS:
            found = answer(checkout, command.split(), folder)
            pin = pins / f"{folder.name} {command.replace('/', '')}.json"
            if not pin.exists():
                pin.write_text(json.dumps(found))
                continue
            different = list(differences(json.loads(pin.read_text()), found))
            compared, changed = compared + 1, changed + bool(different)
            if different:
                print(f"{pin.stem}: {len(different)}", *different[:DIFFERENCES_SHOWN], sep="\n  ")
    print(f"{changed} of {compared} pinned answers changed")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main(*(Path(each).resolve() for each in sys.argv[1:])))
