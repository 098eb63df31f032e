"""A Claude Code session that logs what its fixed prefix is made of."""

import json

from tests.synthetic.builder import Session, words


def tool(name, tokens, **fields):
    blank = {"name": name, "description": "", **fields}
    return blank | {"description": "x" * (4 * tokens - len(json.dumps(blank)))}


TOOLS = [
    *(tool("Read", 3_000), tool("WebFetch", 2_000)),
    *(tool("mcp__hush__a", 4_000), tool("mcp__hush__b", 2_000), tool("mcp__docs__a", 3_000)),
]


class Shaped(Session):
    """Its prefix of 20,000 is TOOLS, a system prompt, a file and the skills, 2,000 each."""

    def __init__(self, name="s1", **options):
        super().__init__(name, version="2.1.358", **options)
        files = [{"path": "/hush/CLAUDE.md", "content": words(2_000)}]
        self.attach(2_000, type="instructions", files=files)
        self.attach(2_000, type="skill_listing", content=words(2_000))
        self.shape(TOOLS)

    def attach(self, tokens, **attachment):
        self.row("attachment", attachment=attachment, rendered=[{"content": words(tokens)}])
        return self

    def shape(self, tools, system="a", breaks=False):
        self.ref = str(len(self.rows))
        shape = {"system": [{"type": "text", "text": system * 8_000}], "tools": tools}
        named = {"sessionId": self.name, "shapeHash": self.ref}
        self.rows.append({"type": "api-request-shape", **named, "shape": shape})
        self.rows.append({"type": "api-request", **named, "id": self.ref})
        self.cached = 0 if breaks else self.cached
        return self

    def respond(self, content, output):
        super().respond(content, output)
        self.rows[-1]["requestRef"] = self.ref
