"""A scripted language model on loopback, speaking Anthropic's and OpenAI's protocols."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from memory.models import Provider

_CHAT_PATH = re.compile(
    r"(/openai)?/v1/chat/completions|/openai/deployments/[^/]+/chat/completions\?api-version=.+"
)
_FINISH = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}


@dataclass
class Stopped:
    """An answer that ends early, for a reason that is named as in Anthropic's protocol."""

    reason: str
    text: str = ""


@dataclass
class Raw:
    """A response exactly as given."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


class ScriptedProvider(ThreadingHTTPServer):
    """Each extraction takes the next of `script`: a status, some prose, or a list of claims.

    `intercept` sees each request's body first, and may answer in the script's place. There and in
    the script, an answer can also be `Stopped` or `Raw`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        self.paths = []
        self.intercept = lambda body: None
        self.supports = lambda text: True
        self.tokens_per_call = 100
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def received(self):
        return json.dumps([body for _, body in self.requests])

    @property
    def windows(self):
        materials = (json.loads(body["messages"][-1]["content"]) for _, body in self.requests)
        return [material["passages"] for material in materials if "passages" in material]

    def answer(self, material):
        if isinstance(material, list):
            verdicts = [
                {
                    "claim": case["claim"],
                    "reason": "It goes too far.",
                    "supported": self.supports(case["text"]),
                }
                for case in material
            ]
            return json.dumps({"judgements": verdicts})
        step = self.script.pop(0) if self.script else []
        return json.dumps({"claims": step}) if isinstance(step, list) else step


def claim(text, quote, *, passage=0, kind="fact", **more):
    blank = {"personal": False, "subject": None, "predicate": None, "value": None}
    return {
        "kind": kind,
        "text": text,
        "evidence": [{"passage": passage, "quote": quote}],
        "applies_when": "",
        "files": [],
        "standing": False,
        **blank,
        **more,
    }


class JSONHandler(BaseHTTPRequestHandler):
    def read_json(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class _Handler(JSONHandler):
    def do_POST(self):
        body = self.read_json()
        self.server.requests.append((self.headers, body))
        self.server.paths.append(self.path)
        answer = self.server.intercept(body) or self.server.answer(
            json.loads(body["messages"][-1]["content"])
        )
        tokens = self.server.tokens_per_call
        if isinstance(answer, str):
            answer = Stopped("end_turn", answer)
        if isinstance(answer, int):
            self.send_json(answer, {"error": {"message": f"Bad key in {self.headers}"}})
        elif isinstance(answer, Raw):
            self.send_json(answer.status, answer.body, answer.headers)
        elif self.path == "/v1/messages":
            message = {
                "type": "message",
                "content": [{"type": "text", "text": answer.text}],
                "stop_reason": answer.reason,
                "usage": {"input_tokens": tokens - 1, "output_tokens": 1},
            }
            self.send_json(200, message)
        elif _CHAT_PATH.fullmatch(self.path):
            choice = {"message": {"content": answer.text}, "finish_reason": _FINISH[answer.reason]}
            self.send_json(200, {"choices": [choice], "usage": {"total_tokens": tokens}})
        else:
            self.send_json(404, {})


def add_provider(brain, **fields):
    """Make a provider that the Brain may use without limit."""
    provider = Provider.objects.create(**{"name": "local", "protocol": "openai", **fields})
    provider.grants.create(brain=brain, daily_tokens=1_000_000_000)
    return provider
