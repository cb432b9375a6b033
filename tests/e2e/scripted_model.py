"""A model server that plays a script, in each host's protocol, and records what it was asked."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4


class Step(NamedTuple):
    """Without a tool, `given` is the model's text. With one it is the arguments, or free text."""

    given: str | dict
    tool: str = ""
    namespace: str = ""


def say(text):
    return Step(text)


def use(tool, /, **arguments):
    return Step(arguments, tool)


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.play([])
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def play(self, steps):
        """A step may be a function, which gets the request as text and returns the step."""
        self.steps = iter(steps)
        self.requests = []

    def next_step(self, request):
        # A request without tools is the host's own, such as for a title.
        if not request.get("tools"):
            return say("A title")
        self.requests.append(json.dumps(request))
        step = next(self.steps, say("Done."))
        return step(self.requests[-1]) if callable(step) else step


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (protocol := PROTOCOLS.get(urlsplit(self.path).path)):
            self.send_error(404)
            return
        events = protocol(self.server.next_step(request), request["model"])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, fields in events:
            head = f"event: {name}\n" if name else ""
            data = (
                json.dumps({"type": name, **fields} if name else fields)
                if fields != "[DONE]"
                else fields
            )
            self.wfile.write(f"{head}data: {data}\n\n".encode())

    def log_message(self, *arguments):
        pass


def _messages(step, model):
    if step.tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.given)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.given}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    ending = {"stop_reason": "tool_use" if step.tool else "end_turn"}
    return [
        ("message_start", {"message": message | {"model": model, "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": ending, "usage": usage}),
        ("message_stop", {}),
    ]


def _responses(step, model):
    call = {"call_id": f"call_{uuid4().hex}", "name": step.tool}
    if not step.tool:
        content = [{"type": "output_text", "text": step.given}]
        item = {
            "type": "message",
            "id": f"msg_{uuid4().hex}",
            "role": "assistant",
            "content": content,
        }
    elif isinstance(step.given, str):
        item = {"type": "custom_tool_call", "input": step.given, **call}
    else:
        item = {"type": "function_call", "arguments": json.dumps(step.given), **call}
        item |= {"namespace": step.namespace} if step.namespace else {}
    response = {"id": f"resp_{uuid4().hex}"}
    return [
        ("response.created", {"response": response}),
        ("response.output_item.done", {"output_index": 0, "item": item}),
        ("response.completed", {"response": response}),
    ]


def _chat(step, model):
    function = {"name": step.tool, "arguments": json.dumps(step.given)}
    call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
    delta = {"tool_calls": [call]} if step.tool else {"content": step.given}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if step.tool else "stop"}
    return [("", {"id": uuid4().hex, "model": model, "choices": [choice]}), ("", "[DONE]")]


PROTOCOLS = {"/v1/messages": _messages, "/v1/responses": _responses, "/v1/chat/completions": _chat}
