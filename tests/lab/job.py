"""The scripted job: the files that it reads, each thread's steps, and the project around them."""

import json
import random
import shutil
from pathlib import Path
from typing import NamedTuple

from tests.lab.contents import SKILL_MARK
from tests.lab.text import JOB_MARK, code, prose

LARGEST_RESULT = 12_000
TOOL_SERVER = Path(__file__).with_name("tool_server.py").read_text(encoding="utf-8")


class Step(NamedTuple):
    reply_tokens: int
    actions: list  # of ("read", path), ("shell", path) or ("delegate", thread); none ends a turn


def prompt_for(turn):
    return f"{JOB_MARK}main] Read the parts of batch {turn}."


def write_job(job, project):
    """Write the files that the job reads, and return each thread's steps."""
    chance = random.Random(job["seed"])

    def action(name):
        tokens = job["result_tokens"] * chance.lognormvariate(0, job.get("spread", 0.8))
        (project / name).write_text(code(min(LARGEST_RESULT, tokens), chance))
        tool = "shell" if chance.random() < job.get("shell_share", 0.35) else "read"
        return tool, str(project / name)

    def turn(thread, number, length):
        steps = []
        for step in range(length):
            calls = chance.randint(job.get("least_parallel", 1), job.get("parallel", 1))
            actions = [action(f"{thread}_{number}_{step}_{call}.py") for call in range(calls)]
            steps.append(Step(chance.randrange(20, 600), actions))
        return [*steps, Step(150, [])]

    threads = {"main": []}
    for number in range(len(job.get("pauses", [])) + 1):
        if "subagent_steps" in job:
            subagent = f"sub{number}"
            threads[subagent] = turn(subagent, number, job["subagent_steps"])
            threads["main"].append(Step(80, [("delegate", subagent)]))
        threads["main"] += turn("main", number, job["steps"])
    return threads


def write_prefix(prefix, project):
    """Write what a project adds to Claude Code's fixed prefix. Returns the instruction files."""
    files = {name: prose(tokens, name) for name, tokens in prefix.get("instructions", {}).items()}
    skills = {
        f".claude/skills/{SKILL_MARK}{number}/SKILL.md": (
            f"---\nname: {SKILL_MARK}{number}\ndescription: {' '.join(prose(60, number).split())}"
            f"\n---\n{prose(500, number)}"
        )
        for number in range(prefix.get("skills", 0))
    }
    written, servers = files | skills, {}
    for name, size in prefix.get("servers", {}).items():
        schema = {"type": "object", "properties": {"query": {"type": "string"}}}
        tools = [
            {"name": f"tool_{number}", "description": prose(300, number), "inputSchema": schema}
            for number in range(size)
        ]
        written[f".servers/{name}.json"] = json.dumps(tools)
        servers[name] = {
            "command": shutil.which("python3"),
            "args": [".servers/serve.py", f".servers/{name}.json"],
        }
    if servers:
        written[".servers/serve.py"] = TOOL_SERVER
        written[".mcp.json"] = json.dumps({"mcpServers": servers})
    for name, text in written.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    return files
