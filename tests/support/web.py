"""Plain HTTP calls to a running server, with full say over headers and the caller's address."""

import json
from contextlib import closing
from http.client import HTTPConnection

from tests.support.server import PATIENCE_SECONDS


def fetch(server, path, body=None, headers=(), *, source="127.0.0.1"):
    """POST if there is a body, which is JSON unless it is text. The answer gains `text`."""
    data = body if body is None or isinstance(body, str) else json.dumps(body)
    connection = HTTPConnection("127.0.0.1", server.port, PATIENCE_SECONDS, (source, 0))
    with closing(connection):
        connection.request("GET" if body is None else "POST", path, data, dict(headers))
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def logged(server, *options):
    result = server.run("logs", "--json", "--lines", "100000", *options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
