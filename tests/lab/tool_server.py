"""An MCP server on stdio that only lists the tools in a JSON file, to enlarge the fixed prefix."""

import json
import sys
from pathlib import Path


def answer(message):
    if message["method"] == "tools/list":
        return {"result": {"tools": json.loads(Path(sys.argv[1]).read_text())}}
    if message["method"] != "initialize":
        return {"error": {"code": -32601, "message": "no such method"}}
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "lab", "version": "1"}}
    return {"result": {"protocolVersion": message["params"]["protocolVersion"], **about}}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            reply = {"jsonrpc": "2.0", "id": message["id"], **answer(message)}
            print(json.dumps(reply), flush=True)
