"""An OpenAI-compatible embedding endpoint on loopback. Texts that share words come out close."""

import random
import re
import threading
from http.server import ThreadingHTTPServer

from tests.support.provider import JSONHandler


class EmbeddingEndpoint(ThreadingHTTPServer):
    """`before(texts)` runs for each request, and may return a status or a body to answer with."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.dimensions, self.weights = 64, "first"
        self.before = lambda texts: None
        self.requests, self.embedded = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A caller that has timed out, or been killed, is no longer there to answer."""

    def vector(self, model, text):
        vector = [0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            places = random.Random(f"{self.weights} {model} {word}")
            for sign in (1, -1, 1, -1):
                vector[places.randrange(self.dimensions)] += sign
        return vector


class _Handler(JSONHandler):
    def do_POST(self):  # noqa: N802
        body = self.read_json()
        model, texts = body["model"], body["input"]
        self.server.requests.append((self.headers, texts))
        answer = self.server.before(texts) if self.path == "/v1/embeddings" else 404
        if isinstance(answer, int):
            self.send_json(answer, {"error": {"message": f"Refused {texts} from {self.headers}"}})
        elif answer:
            self.send_json(200, answer)
        else:
            self.server.embedded += texts
            rows = [
                {"index": index, "embedding": self.server.vector(model, text)}
                for index, text in enumerate(texts)
            ]
            # The protocol promises an index for each row, not their order.
            self.send_json(200, {"data": rows[::-1]})
