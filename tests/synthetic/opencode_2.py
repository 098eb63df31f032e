"""Made-up OpenCode 2 sessions. Request n has a prompt of 10,100 + 2,000 (n - 1)."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.synthetic.newer_builders import OpenCodeSession

MODEL = {"id": "claude-opus-4-5", "providerID": "anthropic"}


def tokens(write, read, output):
    return {"input": 0, "output": output, "reasoning": 0, "cache": {"write": write, "read": read}}


class OpenCode2Session(OpenCodeSession):
    def open(self):
        self.info = {"id": self.name, "projectID": "p", "location": {"directory": "/app"}}
        self.messages, self.version, self.totals = [], "2.2.5", (0, 0, 0)
        self.rows.append({"info": self.info, "messages": self.messages})

    def add(self, kind, **fields):
        times = {"created": self.now(), "completed": self.now()}
        name = f"msg_{self.name}_{len(self.messages):04}"
        self.messages.append({"id": name, "type": kind, "time": times, **fields})
        return self

    def add_human(self, text):
        self.add("user", text=text)

    def add_response(self, call, arguments, text):
        part = {"type": "text", "text": text}
        if call:
            state = {"status": "completed", "input": arguments, "content": [part]}
            part = {"type": "tool", "id": call, "name": "shell", "state": state}
        used = tokens(self.context - self.cached, self.cached, 100)
        self.add("assistant", model=MODEL, content=[part], tokens=used)

    def add_compaction(self, text, **fields):
        used = tokens(1_000, self.cached, 2_000)
        usual = {"status": "completed", "reason": "auto", "model": MODEL, "tokens": used}
        self.add("compaction", summary=text, **usual | fields)

    def save_in(self, path="opencode.db", parts_apart=False):
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(
                """
                CREATE TABLE IF NOT EXISTS session_v2 (id PRIMARY KEY, parent_id, directory,
                    version, time_created, tokens_cache_write, tokens_cache_read, tokens_output);
                CREATE TABLE IF NOT EXISTS session_message (
                    id PRIMARY KEY, session_id, type, seq, time_created, data);
                CREATE TABLE IF NOT EXISTS session_part (message_id, session_id, ordinal, data);
                """
            )

            def put(table, *values):
                marks = ", ".join("?" * len(values))
                database.execute(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", values)

            parent, began = self.info.get("parentID"), self.messages[0]["time"]["created"]
            put("session_v2", self.name, parent, "/app", self.version, began, *self.totals)
            for seq, message in enumerate(self.messages):
                data = dict(message)
                name, kind = data.pop("id"), data.pop("type")
                if parts_apart and "content" in data:
                    for ordinal, part in enumerate(data["content"]):
                        put("session_part", name, self.name, ordinal, json.dumps(part))
                    data["content"] = []
                made = data["time"]["created"]
                put("session_message", name, self.name, kind, seq, made, json.dumps(data))
        return Path(path)
