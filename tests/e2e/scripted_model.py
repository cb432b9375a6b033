"""An Anthropic Messages server that plays a script and records what it was asked."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from uuid import uuid4


def say(text):
    return {"type": "text", "text": text}


def use(tool, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": arguments}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.play([])
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def play(self, steps):
        self.steps = iter(steps)
        self.requests = []

    def next_step(self, request):
        # A request without tools is the host's own, such as for a title.
        if not request.get("tools"):
            return say("A title")
        self.requests.append(request)
        return next(self.steps, say("Done."))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if urlsplit(self.path).path != "/v1/messages":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, fields in _stream(self.server.next_step(request), request["model"]):
            data = json.dumps({"type": name, **fields})
            self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())

    def log_message(self, *arguments):
        pass


def _stream(block, model):
    if block["type"] == "tool_use":
        empty, stop_reason = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, stop_reason = say(""), "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    return [
        ("message_start", {"message": message | {"model": model, "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": empty}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop_reason}, "usage": usage}),
        ("message_stop", {}),
    ]
