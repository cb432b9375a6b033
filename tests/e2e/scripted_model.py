"""A model server that plays a script, in each host's protocol, and records what it was asked."""

import json
import re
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
    # What the model says before it uses the tool.
    remark: str = ""
    # The size of the request that the model reports. A large one makes the host compact.
    tokens: int = 1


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
        # The host's own requests, such as for a title, have no tools or set the answer's format.
        if not request.get("tools") or request.get("text", {}).get("format"):
            return say("A title")
        self.requests.append(json.dumps(request))
        step = next(self.steps, say("Done."))
        return step(self.requests[-1]) if callable(step) else step


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Gemini's API has the model in the path.
        path = re.sub(r"/[^/]+:", ":", urlsplit(self.path).path)
        if not (protocol := PROTOCOLS.get(path)):
            self.send_error(404)
            return
        events = protocol(self.server.next_step(request), request.get("model"))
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


def _parts(step):
    return [say(step.remark), step] if step.remark else [step]


def _messages(step, model):
    usage = {"input_tokens": step.tokens, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    ending = {"stop_reason": "tool_use" if step.tool else "end_turn"}
    return [
        ("message_start", {"message": message | {"model": model, "usage": usage}}),
        *(event for index, part in enumerate(_parts(step)) for event in _block(index, part)),
        ("message_delta", {"delta": ending, "usage": usage}),
        ("message_stop", {}),
    ]


def _block(index, step):
    if step.tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.given)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.given}
    return [
        ("content_block_start", {"index": index, "content_block": block}),
        ("content_block_delta", {"index": index, "delta": delta}),
        ("content_block_stop", {"index": index}),
    ]


def _responses(step, model):
    response = {"id": f"resp_{uuid4().hex}"}
    usage = {"input_tokens": step.tokens, "output_tokens": 1, "total_tokens": step.tokens + 1}
    items = [{"output_index": n, "item": _item(part)} for n, part in enumerate(_parts(step))]
    return [
        ("response.created", {"response": response}),
        *(("response.output_item.done", item) for item in items),
        ("response.completed", {"response": response | {"usage": usage if step.tokens else None}}),
    ]


def _item(step):
    if not step.tool:
        content = [{"type": "output_text", "text": step.given}]
        message = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant"}
        return message | {"content": content}
    call = {"call_id": f"call_{uuid4().hex}", "name": step.tool}
    if isinstance(step.given, str):
        return {"type": "custom_tool_call", "input": step.given, **call}
    item = {"type": "function_call", "arguments": json.dumps(step.given), **call}
    return item | ({"namespace": step.namespace} if step.namespace else {})


def _chat(step, model):
    function = {"name": step.tool, "arguments": json.dumps(step.given)}
    call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
    delta = {"content": step.remark, "tool_calls": [call]} if step.tool else {"content": step.given}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if step.tool else "stop"}
    usage = {"prompt_tokens": step.tokens, "completion_tokens": 1}
    chunk = {"id": uuid4().hex, "model": model, "choices": [choice], "usage": usage}
    return [("", chunk), ("", "[DONE]")]


def _gemini(step, model):
    parts = [
        {"functionCall": {"name": part.tool, "args": part.given}}
        if part.tool
        else {"text": part.given}
        for part in _parts(step)
    ]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": step.tokens, "candidatesTokenCount": 1}
    return [("", {"candidates": [candidate], "usageMetadata": usage})]


PROTOCOLS = {
    "/v1/messages": _messages,
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat,
    "/v1beta/models:streamGenerateContent": _gemini,
}
