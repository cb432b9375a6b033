"""The MCP conformance suite's scenarios that need no fixture tools and no optional feature."""

import json
import subprocess
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import playwright

from tests.e2e.hosts import MODULES
from tests.support.server import PATIENCE_SECONDS

# The suite needs a newer Node.js than some systems have, and Playwright brings one.
NODE = Path(playwright.__file__).with_name("driver") / "node"
SUITE = MODULES / "@modelcontextprotocol/conformance/dist/index.js"
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]


class AddsToken(BaseHTTPRequestHandler):
    """The suite cannot send a header. All else passes unchanged, Host and Origin included."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {**self.headers, "Authorization": f"Bearer {self.server.token}"}
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(response.read())

    do_GET = do_POST = do_DELETE = relay  # noqa: N815


def test_the_generic_scenarios_pass(server, network, brain_and_token, tmp_path):
    slug, token = brain_and_token
    with ThreadingHTTPServer(("127.0.0.1", 0), AddsToken) as proxy:
        proxy.token, proxy.upstream_port = token, server.port
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        network.admit(proxy.server_port)
        url = f"http://127.0.0.1:{proxy.server_port}/api/brains/{slug}/mcp/agent"
        try:
            for scenario in SCENARIOS:
                options = ["--url", url, "--scenario", scenario, "--output-dir", scenario]
                run = subprocess.run(
                    [*network.launcher, NODE, SUITE, "server", *options],
                    env={"PATH": server.env["PATH"], "HOME": str(tmp_path)},
                    cwd=tmp_path,
                    capture_output=True,
                    text=True,
                    timeout=PATIENCE_SECONDS,
                )
                assert run.returncode == 0, run.stdout + run.stderr
                (report,) = (tmp_path / scenario).rglob("checks.json")
                checks = json.loads(report.read_text())
                assert {check["status"] for check in checks} == {"SUCCESS"}, checks
        finally:
            proxy.shutdown()
