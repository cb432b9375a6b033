"""A scripted language model on loopback, speaking Anthropic's and OpenAI's protocols."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedProvider(ThreadingHTTPServer):
    """Each extraction takes the next of `script`: a status, some prose, or a list of claims."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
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
        "quotes": [{"passage": passage, "quote": quote}],
        **blank,
        **more,
    }


class JSONHandler(BaseHTTPRequestHandler):
    def read_json(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def send_json(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class _Handler(JSONHandler):
    def do_POST(self):
        body = self.read_json()
        self.server.requests.append((self.headers, body))
        answer = self.server.answer(json.loads(body["messages"][-1]["content"]))
        tokens = self.server.tokens_per_call
        if isinstance(answer, int):
            self.send_json(answer, {"error": {"message": f"Bad key in {self.headers}"}})
        elif self.path == "/v1/messages":
            usage = {"input_tokens": tokens - 1, "output_tokens": 1}
            self.send_json(
                200,
                {"type": "message", "content": [{"type": "text", "text": answer}], "usage": usage},
            )
        elif self.path == "/v1/chat/completions":
            self.send_json(
                200,
                {"choices": [{"message": {"content": answer}}], "usage": {"total_tokens": tokens}},
            )
        else:
            self.send_json(404, {})
