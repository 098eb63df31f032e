"""One small made-up session in each format, with the totals that it holds, counted by hand."""

from datetime import timedelta

from tests.synthetic.builder import START, Session, words
from tests.synthetic.gemini_patches import PatchedChat
from tests.synthetic.newer_builders import GeminiChat, OpenCodeSession, QwenChat, Trajectory
from tests.synthetic.opencode_2 import OpenCode2Session
from tests.synthetic.research_agents import MiniRun, OpenHandsRun, SweAgentRun


def _time(seconds):
    return (START + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def claude_code():
    session = Session(project="/home/zoë/項目").human().reads(6).compact().reads(2).reply()
    return session.rows


def stream_json():
    """Each row is logged with a placeholder of 1 for its output."""
    rows = [{"type": "system", "subtype": "init", "session_id": "run", "cwd": "/app"}]
    for row in Session().human().reads(2).reply().rows:
        if "usage" in row["message"]:
            row["message"]["usage"]["output_tokens"] = 1
        fields = {name: row[name] for name in ("type", "message", "uuid")}
        rows.append({**fields, "session_id": "run", "parent_tool_use_id": None})
    return [*rows, {"type": "result", "session_id": "run", "usage": {"output_tokens": 300}}]


def codex():
    rows, total = [], {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}

    def add(kind, **payload):
        rows.append({"timestamp": _time(len(rows)), "type": kind, "payload": payload})

    add("session_meta", id="rollout", cwd="/app", cli_version="0.90.0")
    add("turn_context", model="gpt-5")
    add("response_item", type="message", role="user", content=[{"text": words(100)}])
    for number, (prompt, cached) in enumerate([(9_000, 0), (30_000, 8_960), (12_000, 0)]):
        if number == 2:
            add("compacted", message=words(2_000))
        call = {"call_id": f"call_{number}"}
        add("response_item", type="function_call", name="shell", arguments="{}", **call)
        last = {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": 50}
        total = {name: total[name] + last[name] for name in total}
        info = {
            "total_token_usage": total,
            "last_token_usage": last,
            "model_context_window": 38_000,
        }
        add("event_msg", type="token_count", info=info)
        add("response_item", type="function_call_output", output=words(6_000), **call)
        add("event_msg", type="token_count", info=info)
    return rows


def pi():
    rows = [{"type": "session", "version": 3, "id": "pi-session", "cwd": "/app"}]

    def add(kind, **fields):
        place = {"id": f"e{len(rows)}", "parentId": f"e{len(rows) - 1}"}
        rows.append({"type": kind, **place, "timestamp": _time(len(rows)), **fields})

    add("message", message={"role": "user", "content": words(100)})
    for number, (write, read) in enumerate([(5_000, 0), (6_000, 5_000), (7_000, 0)]):
        if number == 2:
            add("compaction", summary=words(1_000), tokensBefore=17_000)
        call = {"type": "toolCall", "id": f"c{number}", "name": "read", "arguments": {"path": "a"}}
        usage = {"input": 3, "output": 40, "cacheRead": read, "cacheWrite": write}
        reply = {"model": "claude-sonnet-4-5", "content": [call], "usage": usage}
        add("message", message={"role": "assistant", **reply})
        result = {"toolCallId": call["id"], "content": [{"type": "text", "text": words(5_000)}]}
        add("message", message={"role": "toolResult", **result})
    return rows


def plain_openai():
    def reply(prompt, cached, **fields):
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        usage = {"prompt_tokens": prompt, "completion_tokens": 20, **details}
        return {"role": "assistant", "model": "gpt-4o", "usage": usage, **fields}

    call = {"id": "c1", "function": {"name": "read_file", "arguments": '{"path": "/a.py"}'}}
    rows = [
        {"role": "system", "content": words(2_000)},
        {"role": "user", "content": words(100)},
        reply(2_100, 0, content=None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": words(3_000)},
        reply(5_120, 2_048, content=words(20)),
    ]
    return [{**row, "timestamp": _time(number)} for number, row in enumerate(rows)]


def plain_anthropic():
    rows = Session().human().reads(2).reply().rows
    return [{**row["message"], "timestamp": row["timestamp"]} for row in rows]


def _three_requests(log):
    """Their prompts are 10,100, 12,100 and 12,000."""
    return log.human().commands(2).compact().reply().rows


def opencode():
    return _three_requests(OpenCodeSession())


def gemini_cli():
    return _three_requests(GeminiChat())


def opencode_2():
    return _three_requests(OpenCode2Session())


def gemini_patches():
    return _three_requests(PatchedChat())


def qwen_code():
    return _three_requests(QwenChat())


def atif():
    return _three_requests(Trajectory())


def mini_swe_agent():
    """Its prompts are 2,100, 4,100 and 6,100."""
    return MiniRun().commands(3).rows


def mini_swe_agent_2():
    return MiniRun(calls_tools=True).commands(3).rows


def swe_agent():
    """Its one request is sized from the text."""
    return SweAgentRun().command("submit").rows


def openhands():
    """Its prompts are 2,100, 4,100 and 2,200, and the summary call's 6,100."""
    return OpenHandsRun().commands(2).compact().reply().rows


def openhands_sdk():
    return OpenHandsRun(sdk=True).commands(2).compact().reply().rows


# Requests, then input, cache-write, cache-read and output tokens.
FORMATS = {
    claude_code: (9, 0, 30_100 + 16_667 + 4_000, 120_500 + 13_333 + 62_000, 900),
    stream_json: (3, 0, 24_100, 42_200, 300),
    codex: (3, 51_000 - 8_960, 0, 8_960, 150),
    pi: (3, 9, 18_000, 5_000, 120),
    opencode: (4, 0, 14_100 + 5_000, 20_100, 2_300),
    gemini_cli: (3, 14_100, 0, 20_100, 300),
    opencode_2: (4, 0, 14_100 + 1_000, 20_100 + 12_100, 2_300),
    gemini_patches: (3, 14_100, 0, 20_100, 300),
    qwen_code: (3, 14_100, 0, 20_100, 300),
    atif: (3, 0, 14_100, 20_100, 300),
    mini_swe_agent: (3, 6_100, 0, 6_200, 300),
    mini_swe_agent_2: (3, 6_100, 0, 6_200, 300),
    swe_agent: (1, 2_100, 0, 0, 85 + 4 + 4),
    openhands: (3, 4_100 + 6_100 + 2_200, 0, 2_100, 400),
    openhands_sdk: (3, 4_100 + 6_100 + 2_200, 0, 2_100, 400),
    plain_openai: (2, 7_220 - 2_048, 0, 2_048, 40),
    plain_anthropic: (3, 0, 24_100, 42_200, 300),
}
