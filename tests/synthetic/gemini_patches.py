"""Made-up chats of Gemini CLI from 0.72, which patches its history."""

import json

from tests.synthetic.newer_builders import GeminiChat


class PatchedChat(GeminiChat):
    def open(self):
        super().open()
        self.rows.append({"$patch": {"orderIds": []}})

    def add_compaction(self, text):
        gone = [row["id"] for row in self.rows if "id" in row]
        self.rows.append({"$set": {"sessionId": self.name}})
        self.rows += [self.message("user", text), self.message("gemini", "Got it. Thanks.")]
        self.rows.append({"$patch": {"removeIds": gone}})

    def cut(self, results, one_by_one=False):
        carriers = [row for row in self.rows if "functionResponse" in str(row.get("content"))]
        updates = json.loads(json.dumps(carriers[:results]))
        for update in updates:
            del update["type"], update["timestamp"]
            update["content"][0]["functionResponse"]["response"] = "less"
        self.rows += [
            {"$patch": each} for each in (updates if one_by_one else [{"updates": updates}])
        ]
        self.context, self.cached = self.context - 1_900 * results, self.prefix
        return self

    def resume(self):
        self.rows += [{"$set": {"sessionId": self.name}}, {"$patch": {"updates": []}}]
        return self

    def reads(self, count):
        for _ in range(count):
            call = self.command(1_900).rows[-2]["toolCalls"][0]
            call |= {"name": "read_file", "args": {"file_path": call["id"]}}
        return self
