"""Made-up runs of mini-swe-agent, SWE-agent and OpenHands."""

import json
from datetime import timedelta
from pathlib import Path

from tests.synthetic.builder import START, words

MODEL = "gpt-4o"


class _Run:
    """Request n has a prompt of 2,100 + 2,000 (n - 1), if all are commands of the usual size."""

    def __init__(self, name="task-1"):
        self.name, self.context, self.cached, self.calls = name, 2_100, 0, 0

    def respond(self, reasoning=0, **message):
        """A response in OpenAI's shape, with 100 tokens of output besides its reasoning."""
        self.calls += 1
        usage = {
            "prompt_tokens": self.context,
            "completion_tokens": 100 + reasoning,
            "prompt_tokens_details": {"cached_tokens": self.cached},
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        }
        self.cached, self.context = self.context, self.context + 100
        return {
            "id": f"{self.name}-{self.calls}",
            "model": MODEL,
            "created": int(START.timestamp()) + 5 * self.calls,
            "choices": [{"message": {"role": "assistant", **message}}],
            "usage": usage,
        }

    def output(self, tokens):
        self.context += tokens
        return words(tokens)

    def tool_call(self, tool, arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        return {"id": f"call_{self.calls}", "type": "function", "function": function}

    def commands(self, count, tokens=1_900):
        for number in range(count):
            self.command(f"sed -n '1,80p' src/part_{number}.py", tokens)
        return self

    def write(self, folder="."):
        path = Path(folder, self.name + self.suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.document, indent=2), encoding="utf-8")
        return path

    @property
    def rows(self):
        return [self.document]


class MiniRun(_Run):
    """Version 1 writes commands in its text. With `calls_tools`, it is version 2."""

    suffix = ".traj.json"

    def __init__(self, name="task-1", *, calls_tools=False):
        super().__init__(name)
        self.calls_tools = calls_tools
        self.messages = [
            {"role": "system", "content": words(2_000)},
            {"role": "user", "content": words(100)},
        ]
        info = {
            "model_stats": {"instance_cost": 0.0},
            "mini_version": "2.4.6" if calls_tools else "1.15.0",
            "config": {"model": {"model_name": MODEL}, "environment": {"cwd": "/testbed"}},
        }
        self.document = {"info": info, "messages": self.messages}

    def command(self, command, tokens=1_900, reasoning=0):
        if self.calls_tools:
            call = self.tool_call("bash", {"command": command})
            reply = {"content": words(85), "tool_calls": [call]}
            result = {"role": "tool", "tool_call_id": call["id"]}
        else:
            reply, result = {"content": f"{words(85)}\n```bash\n{command}\n```"}, {"role": "user"}
        extra = {"response": self.respond(reasoning, **reply)}
        self.messages.append({"role": "assistant", **reply, "extra": extra})
        self.messages.append({**result, "content": self.output(tokens)})
        return self


class SweAgentRun(_Run):
    """It has no usage by request."""

    suffix = ".traj"

    def __init__(self, name="task-1"):
        super().__init__(name)
        self.history = [
            {"role": "system", "content": words(1_000)},
            {"role": "user", "content": words(1_000), "is_demo": True},
            {"role": "user", "content": words(100)},
        ]
        self.stats = {"instance_cost": 0.0, "tokens_sent": 0}
        self.document = {
            "trajectory": [],
            "history": self.history,
            "info": {"model_stats": self.stats},
            "replay_config": json.dumps({"agent": {"model": {"name": MODEL}}}),
        }

    def command(self, command, tokens=1_900):
        self.stats["tokens_sent"] += self.respond()["usage"]["prompt_tokens"]
        text = f"{words(85)}\n```\n{command}\n```"
        self.history.append({"role": "assistant", "content": text, "action": command})
        self.history.append({"role": "user", "content": self.output(tokens)})
        state = {"working_dir": "/testbed"}
        self.document["trajectory"].append({"action": command, "observation": "", "state": state})
        return self


class OpenHandsRun(_Run):
    """A line of an evaluation's output, with version 0's events or the SDK's."""

    suffix = ".json"

    def __init__(self, name="task-1", *, sdk=False):
        super().__init__(name)
        self.sdk, self.events, self.ledger = sdk, [], []
        metrics = {"token_usages": self.ledger}
        self.document = {"instance_id": name, "history": self.events, "metrics": metrics}
        if sdk:
            self.add(kind="SystemPromptEvent", system_prompt={"text": words(2_000)})
            task = {"role": "user", "content": [{"type": "text", "text": words(100)}]}
            self.add("user", kind="MessageEvent", llm_message=task)
        else:
            self.add(action="system", args={"content": words(2_000)})
            self.add("user", action="message", args={"content": words(100)})
            self.add("environment", observation="agent_state_changed", content="")

    def add(self, source="agent", **fields):
        time = (START + timedelta(seconds=len(self.events))).isoformat().replace("+00:00", "Z")
        self.events.append({"source": source, "timestamp": time, **fields})

    def respond(self, **message):
        response = super().respond(**message)
        counts = {name: response["usage"][name] for name in ("prompt_tokens", "completion_tokens")}
        read = response["usage"]["prompt_tokens_details"]["cached_tokens"]
        listed = {"model": MODEL, "response_id": response["id"], "cache_read_tokens": read}
        self.ledger.append(listed | counts)
        return response

    def command(self, command, tokens=1_900):
        call = self.tool_call("terminal" if self.sdk else "execute_bash", {"command": command})
        response = self.respond(content=words(85), tool_calls=[call])
        if self.sdk:
            self.add(
                kind="ActionEvent",
                thought=[{"type": "text", "text": words(85)}],
                tool_call_id=call["id"],
                tool_call=call["function"],
                llm_response_id=response["id"],
            )
            shown = {"content": [{"type": "text", "text": self.output(tokens)}]}
            self.add(kind="ObservationEvent", tool_call_id=call["id"], observation=shown)
        else:
            metadata = {"tool_call_id": call["id"], "model_response": response}
            self.add(action="run", args={"command": command}, tool_call_metadata=metadata)
            self.add(observation="run", content=self.output(tokens), tool_call_metadata=metadata)
        return self

    def compact(self):
        self.cached = 0
        response, summary = self.respond(), words(100)
        if self.sdk:
            self.add(kind="Condensation", summary=summary, llm_response_id=response["id"])
        else:
            self.add(action="condensation", args={"summary": summary})
        self.context, self.cached = 2_200, 0
        return self

    def reply(self):
        response = self.respond()
        if self.sdk:
            message = {"role": "assistant", "content": words(100)}
            self.add(kind="MessageEvent", llm_message=message, llm_response_id=response["id"])
        else:
            self.add(action="message", args={"content": words(100)})
        return self
