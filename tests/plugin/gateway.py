"""A reverse proxy before the real server, which records requests and can make them fail."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    body: dict


class Gateway(ThreadingHTTPServer):
    """`fault` is called with each handler and request, and returns true if it dealt with it."""

    def __init__(self, upstream_port=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream_port = upstream_port
        self.requests = []
        self.fault = None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def bodies(self, suffix):
        return [request.body for request in self.requests if request.path.endswith(suffix)]

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, json.loads(self.body))
        self.server.requests.append(request)
        with suppress(ConnectionError):
            if self.server.fault and self.server.fault(self, request):
                return
            status, answer = self.forward()
            if self.path.endswith("/pairing/start") and status == 200:
                # A test approves at once, so a person's pace of polling only wastes time.
                answer = json.dumps(json.loads(answer) | {"interval": 0.15}).encode()
            self.answer(status, answer)

    def forward(self):
        """Return the status and body of the real server's answer."""
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request("POST", self.path, self.body, dict(self.headers))
            response = upstream.getresponse()
            return response.status, response.read()

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *arguments):
        pass


def refuse(status, body=b"", headers=None):
    return lambda handler, request: handler.answer(status, body, headers)


def never_answer(handler, request):
    return handler.server.released.wait()


def trickle(handler, request):
    """Send a byte often enough that no socket ever times out."""
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
    while not handler.server.released.wait(0.1):
        handler.wfile.write(b" ")
    return True
