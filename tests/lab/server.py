"""Serves the scripted model on loopback, in whichever API's dialect a request comes."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.dialects import DIALECTS
from tests.lab.text import count


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, text, content_type="application/json", reply_id="none"):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", f"req_{reply_id}")
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.reply(404, "")

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not (keys := body.keys() & DIALECTS):
            return self.reply(404, "")
        blocks_of, events_of = DIALECTS[min(keys)]
        blocks, model = list(blocks_of(body)), self.server.model
        if "count_tokens" in self.path or "countTokens" in self.path:
            tokens = sum(count(block.text) for block in blocks)
            return self.reply(200, json.dumps({"input_tokens": tokens, "totalTokens": tokens}))
        name = body.get("model") or self.path.split("/")[-1].split(":")[0]
        with self.server.one_at_a_time:
            entry, text, calls = model.answer(name, blocks)
        if folder := self.server.requests_folder:
            (folder / f"{entry['call']:04d}.json").write_text(json.dumps(body))
        reply_id = f"{model.name}_{entry['call']:04d}"
        if "error" in entry:
            error = {"type": "invalid_request_error", "message": entry["error"]}
            return self.reply(400, json.dumps({"type": "error", "error": error}), reply_id=reply_id)
        events = list(events_of(reply_id, entry, text, calls))
        if ":generateContent" in self.path:
            return self.reply(200, json.dumps(events[0]))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        return self.reply(200, stream, "text/event-stream", reply_id)


class Server(ThreadingHTTPServer):
    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # an agent that exits just hangs up
            super().handle_error(request, address)


def serve(model, requests_folder=None):
    """Start on a free port, and return its address. Each request is saved in the folder, if any."""
    server = Server(("127.0.0.1", 0), Handler)
    server.model, server.requests_folder = model, requests_folder
    server.one_at_a_time = threading.Lock()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
