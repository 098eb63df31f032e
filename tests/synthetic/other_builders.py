"""Made-up Codex and pi sessions of any length, sized like those of `builder`."""

import json
from datetime import timedelta

from tests.synthetic.builder import START, words, write_rows

DECEMBER = START.replace(month=12)


class _Log:
    def __init__(self, name, start, prefix):
        self.name, self.time, self.prefix = name, start, prefix
        self.rows, self.context, self.cached = [], prefix, 0

    def stamp(self):
        self.time += timedelta(seconds=2)
        return self.time.isoformat().replace("+00:00", "Z")

    def commands(self, count, tokens=1_900):
        """With the default size, the prompt grows by 2,000 a request."""
        for _ in range(count):
            self.command(tokens)
        return self

    def write(self, folder="."):
        return write_rows(f"{folder}/{self.name}.jsonl", self.rows)


class Rollout(_Log):
    """Request n has a prompt of 10,100 + 2,000 (n - 1), if all are commands of the usual size."""

    def __init__(
        self, name="c1", *, provider="openai", model="gpt-5.5", window=272_000, start=START
    ):
        super().__init__(name, start, 10_000)
        self.window, self.total = window, {}
        self.add(
            "session_meta", id=name, cwd="/app", cli_version="0.169.0", model_provider=provider
        )
        self.add("turn_context", model=model)

    def add(self, kind, **payload):
        self.rows.append({"timestamp": self.stamp(), "type": kind, "payload": payload})

    def human(self, tokens=100):
        self.add("response_item", type="message", role="user", content=[{"text": words(tokens)}])
        self.context += tokens
        return self

    def _bill(self, output, reasoning=0):
        last = {
            "input_tokens": self.context,
            "cached_input_tokens": self.cached,
            "output_tokens": output,
            "reasoning_output_tokens": reasoning,
        }
        self.total = {name: self.total.get(name, 0) + count for name, count in last.items()}
        info = {"total_token_usage": self.total, "last_token_usage": last}
        self.add(
            "event_msg",
            type="token_count",
            info=info | {"model_context_window": self.window * 95 // 100},
        )
        self.cached, self.context = self.context, self.context + output

    def command(self, tokens, whole=None):
        call = {"call_id": f"{self.name}_{len(self.rows)}"}
        arguments = json.dumps({"cmd": words(96)})
        self.add(
            "response_item", type="function_call", name="exec_command", arguments=arguments, **call
        )
        self._bill(100)
        header = f"Original token count: {whole or tokens - 7:5}\n".replace(":  ", ": ").ljust(28)
        self.add(
            "response_item", type="function_call_output", output=header + words(tokens - 7), **call
        )
        self.context += tokens
        return self

    def reply(self, tokens=100, reasoning=0, encrypted=""):
        if reasoning:
            self.add("response_item", type="reasoning", encrypted_content=encrypted)
        self.add(
            "response_item", type="message", role="assistant", content=[{"text": words(tokens)}]
        )
        self._bill(tokens + reasoning, reasoning)
        return self

    def compact(self, summary=2_000, *, locally=False, call=None):
        """`call` is the usage of a call that only a token_usage_record states."""
        if locally:
            self.cached = 0
            self.reply(summary)
        if call:
            self.add("token_usage_record", response_id="resp_call", usage=call)
        self.add("compacted", message="Summary:" + words(summary) if locally else "")
        self.context, self.cached = self.prefix + 100 + summary, self.prefix
        return self


class PiSession(_Log):
    """Request n has a prompt of 2,100 + 2,000 (n - 1), if all are commands of the usual size."""

    def __init__(self, name="p1", *, start=DECEMBER, model="claude-opus-4-5"):
        super().__init__(name, start, 2_000)
        self.rows.append({"type": "session", "version": 3, "id": name, "cwd": "/app"})
        self.replies, self.model = [], model

    def add(self, kind, /, **fields):
        place = {"id": f"e{len(self.rows)}", "parentId": f"e{len(self.rows) - 1}"}
        self.rows.append({"type": kind, **place, "timestamp": self.stamp(), **fields})

    def human(self, tokens=100):
        self.add("message", message={"role": "user", "content": words(tokens)})
        self.context += tokens
        return self

    def pause(self, minutes, pings=0):
        """The 5-minute cache expires unless the pings reach far enough."""
        end = self.time + timedelta(minutes=minutes)
        for _ in range(pings):
            self.time += timedelta(seconds=269)
            usage = {"input": 0, "output": 1, "cacheRead": self.cached, "cacheWrite": 0}
            self.add("usage", kind="cache_warm", model=self.model, usage=usage)
        self.cached *= end - self.time < timedelta(minutes=5)
        self.time = end
        return self

    def _respond(self, block):
        usage = {
            "input": 0,
            "output": 100,
            "cacheRead": self.cached,
            "cacheWrite": self.context - self.cached,
        }
        reply = {
            "provider": "anthropic",
            "model": self.model,
            "content": [block],
            "usage": usage,
        }
        self.add("message", message={"role": "assistant", **reply})
        self.replies.append((self.rows[-1]["id"], self.context))
        self.cached, self.context = self.context, self.context + 100

    def command(self, tokens):
        call = f"c{len(self.rows)}"
        self._respond(
            {"type": "toolCall", "id": call, "name": "bash", "arguments": {"command": words(96)}}
        )
        self.add(
            "message", message={"role": "toolResult", "toolCallId": call, "content": words(tokens)}
        )
        self.context += tokens
        return self

    def reply(self):
        self._respond({"type": "text", "text": words(100)})
        return self

    def compact(self, rounds=10, summary=2_000, **fields):
        first, before = self.replies[-rounds]
        self.add(
            "compaction",
            summary=words(summary),
            tokensBefore=self.context,
            firstKeptEntryId=first,
            **fields,
        )
        self.context, self.cached = self.prefix + summary + self.context - before, self.prefix
        return self
