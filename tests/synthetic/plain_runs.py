"""Made-up runs of a user's own agent, as plain messages."""

import gzip
import json
import random
import sys
from pathlib import Path

from tests.synthetic.builder import words


def write_run(path, steps, prefix=2_000, cached=True, text=words):
    """Each step is a request: its tool, the tool's arguments, its output and its result's size."""
    rows = [{"role": "system", "content": "You fix bugs."}, {"role": "user", "content": "Fix it."}]
    prompt, read = prefix, 0
    for number, (tool, arguments, output, result) in enumerate(steps):
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        usage = {"prompt_tokens": prompt, "completion_tokens": output}
        usage |= {"prompt_tokens_details": {"cached_tokens": read}} if cached else {}
        reply = {"role": "assistant", "id": f"{Path(path).stem}-{number}", "model": "gpt-5"}
        rows.append(reply | {"tool_calls": [call], "usage": usage})
        rows.append({"role": "tool", "tool_call_id": call["id"], "content": text(result)})
        prompt, read = prompt + output + result, prompt
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    Path(path).write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def bug_fix(seed):
    """It reads files and runs commands, and now and then goes back to a file to edit it."""
    chance, files = random.Random(seed), []
    for number in range(chance.randint(25, 90)):
        roll, output = chance.random(), chance.randint(60, 400)
        if roll < 0.4 or not files:
            files.append(f"src/part_{number}.py")
            yield "read_file", {"path": files[-1]}, output, chance.randint(800, 6_000)
        elif roll < 0.55:
            yield "edit_file", {"path": chance.choice(files[-8:])}, output, 80
        else:
            yield (
                "bash",
                {"command": f"pytest -k case_{number}"},
                output,
                chance.randint(200, 3_000),
            )


def write_sample_runs(folder, count=12):
    for number in range(1, count + 1):
        write_run(Path(folder, f"task-{number:02}.jsonl.gz"), bug_fix(number))


if __name__ == "__main__":
    write_sample_runs(sys.argv[1])
