"""Made-up OpenCode, Gemini CLI, Qwen Code and ATIF sessions of any length.

In each, request n has a prompt of 10,100 + 2,000 (n - 1), if all are commands of the usual size.
"""

import json
import sqlite3
from pathlib import Path

from tests.synthetic.builder import words
from tests.synthetic.other_builders import DECEMBER, _Log


class _Steps(_Log):
    def __init__(self, name="s1"):
        super().__init__(name, DECEMBER, 10_000)
        self.open()

    def human(self, tokens=100):
        self.add_human(words(tokens))
        self.context += tokens
        return self

    def command(self, tokens):
        self.add_response(
            f"call_{self.time.timestamp():.0f}", {"command": words(96)}, words(tokens)
        )
        self.cached, self.context = self.context, self.context + 100 + tokens
        return self

    def reply(self):
        self.add_response(None, None, words(100))
        self.cached, self.context = self.context, self.context + 100
        return self

    def compact(self, summary=2_000, **facts):
        self.add_compaction(words(summary), **facts)
        self.context, self.cached = self.prefix + summary, self.prefix
        return self

    def write_document(self, name=None):
        path = Path(name or f"{self.name}.json")
        path.write_text(json.dumps(self.rows[0], indent=2))
        return path


class OpenCodeSession(_Steps):
    def open(self):
        self.info = {"id": self.name, "projectID": "p", "directory": "/app", "version": "1.18.33"}
        self.messages = []
        self.rows.append({"info": self.info, "messages": self.messages})

    def now(self):
        self.stamp()
        return int(self.time.timestamp() * 1_000)

    def add(self, role, *parts, **fields):
        times = {"created": self.now(), "completed": self.now()}
        info = {"id": f"msg_{self.name}_{len(self.messages):04}", "role": role, "time": times}
        self.messages.append({"info": info | fields, "parts": list(parts)})

    def add_assistant(self, part, write, read, output, **fields):
        tokens = {"input": 0, "output": output, "cache": {"write": write, "read": read}}
        self.add("assistant", part, modelID="claude-opus-4-5", tokens=tokens, **fields)

    def add_human(self, text):
        self.add("user", {"type": "text", "text": text})

    def add_response(self, call, arguments, text):
        part = {"type": "text", "text": text}
        if call:
            state = {"input": arguments, "output": text, "time": {}}
            part = {"type": "tool", "tool": "bash", "callID": call, "state": state}
        self.add_assistant(part, self.context - self.cached, self.cached, 100)

    def add_compaction(self, text, auto=True):
        self.add("user", {"type": "compaction", "auto": auto})
        self.add_assistant({"type": "text", "text": text}, 5_000, 0, 2_000, summary=True)

    def save_in(self, path):
        """Returns the open connection, which keeps the newest rows in the write-ahead log."""
        database = sqlite3.connect(path, isolation_level=None)
        database.executescript(
            """
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, version);
            CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
            CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, data);
            """
        )

        def put(table, *values):
            database.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)", values)

        put("session", self.name, self.info.get("parentID"), "/app", self.info["version"])
        for message in self.messages:
            info = dict(message["info"])
            name = info.pop("id")
            put("message", name, self.name, info["time"]["created"], json.dumps(info))
            for number, part in enumerate(message["parts"]):
                put("part", f"{name}_{number}", name, self.name, json.dumps(part))
        return database


def _response_part(call, text):
    return {"functionResponse": {"id": call, "name": "run_shell_command", "response": text}}


class GeminiChat(_Steps):
    def open(self):
        self.rows.append({"sessionId": self.name, "projectHash": "abc", "kind": "main"})

    def message(self, kind, content, **fields):
        stamp = self.stamp()
        name = f"{self.name}-{self.time.timestamp():.0f}"
        return {"id": name, "timestamp": stamp, "type": kind, "content": content, **fields}

    def add_human(self, text):
        self.rows.append(self.message("user", [{"text": text}]))

    def add_response(self, call, arguments, text):
        tokens = {"input": self.context, "cached": self.cached, "output": 70, "thoughts": 30}
        row = self.message("gemini", "" if call else text, model="gemini-2.5-pro", tokens=tokens)
        self.rows.append(row)
        if call:
            result = [_response_part(call, text)]
            made = {"id": call, "name": "run_shell_command", "args": arguments, "result": result}
            self.rows += [row | {"toolCalls": [made]}, self.message("user", result)]

    def add_compaction(self, text):
        history = [
            self.message("user", [{"text": text}]),
            self.message("gemini", "Got it. Thanks."),
        ]
        self.rows.append({"$set": {"messages": history}})

    def mask(self, results):
        """The history is logged again under new ids, and then set."""
        calls = [row["toolCalls"][0]["id"] for row in self.rows if "toolCalls" in row]
        copies = []
        for call in calls[:results]:
            copies.append(self.message("gemini", [{"text": "again"}], tokens=None))
            copies.append(self.message("user", [_response_part(call, "<tool_output_masked>")]))
        self.rows += [*copies, {"$set": {"messages": copies}}]
        self.context, self.cached = self.context - 1_600 * results, self.prefix
        return self


class QwenChat(_Steps):
    def open(self):
        self.place = {"sessionId": self.name, "cwd": "/app", "version": "0.24.4"}

    def add(self, kind, *parts, **fields):
        ids = {"uuid": f"u{len(self.rows)}", "parentUuid": f"u{len(self.rows) - 1}"}
        row = {"type": kind, **self.place, **ids, "timestamp": self.stamp(), **fields}
        self.rows.append(row | ({"message": {"parts": list(parts)}} if parts else {}))

    def add_human(self, text):
        self.add("user", {"text": text})

    def add_response(self, call, arguments, text):
        usage = {
            "promptTokenCount": self.context,
            "cachedContentTokenCount": self.cached,
            "candidatesTokenCount": 100,
            "thoughtsTokenCount": 30,
            "totalTokenCount": self.context + 100,
        }
        made = {"functionCall": {"id": call, "name": "run_shell_command", "args": arguments}}
        facts = {"model": "gpt-4.1", "usageMetadata": usage, "contextWindowSize": 200_000}
        self.add("assistant", made if call else {"text": text}, **facts)
        if call:
            self.add("tool_result", _response_part(call, text))

    def add_compaction(self, text):
        info = {"originalTokenCount": self.context, "compressionStatus": 1}
        payload = {"info": info, "compressedHistory": [{"parts": [{"text": text}]}]}
        self.add("system", subtype="chat_compression", systemPayload=payload)


class Trajectory(_Steps):
    def open(self):
        self.steps = []
        harness = {"name": "own", "version": "1.0.0", "model_name": "claude-opus-4-5"}
        head = {"schema_version": "ATIF-v1.8", "session_id": self.name, "agent": harness}
        self.rows.append(head | {"steps": self.steps})

    def add(self, source, message, **fields):
        place = {"step_id": len(self.steps) + 1, "timestamp": self.stamp()}
        self.steps.append({**place, "source": source, "message": message, **fields})

    def add_human(self, text):
        self.add("user", text)

    def add_response(self, call, arguments, text):
        metrics = {
            "prompt_tokens": self.context,
            "cached_tokens": self.cached,
            "completion_tokens": 100,
            "extra": {"cache_creation_input_tokens": self.context - self.cached},
        }
        self.add("agent", "" if call else text, metrics=metrics)
        if call:
            self.steps[-1] |= {
                "tool_calls": [
                    {"tool_call_id": call, "function_name": "bash", "arguments": arguments}
                ],
                "observation": {"results": [{"source_call_id": call, "content": text}]},
            }

    def add_compaction(self, text):
        extra = {"context_management": {"type": "compaction", "boundary": "replace"}}
        self.add("system", "Compacted.", observation={"results": [{"content": text}]}, extra=extra)
