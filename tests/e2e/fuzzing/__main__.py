"""Runs schemathesis on a server of its own. `test_fuzzing.py` starts it, with only loopback."""

import json
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from random import Random
from urllib.parse import quote

import hypothesis
import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from recollect_client.client import Client
from tests.e2e.fuzzing.world import TEAMMATE, populate
from tests.support.server import RunningServer
from tests.support.upstreams import HttpProcess, Upstream

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ENDS_THINGS = (
    "erase",
    "delete",
    "remove",
    "close",
    "forget",
    "discard",
    "revoke",
    "withhold",
    "surrender",
)


class Fuzzer:
    def __init__(self, server, upstream, examples, seed):
        self.server, self.upstream, self.examples, self.seed = server, upstream, examples, seed
        self.session, self.random = requests.Session(), Random(seed)
        self.statuses, self.faults = defaultdict(Counter), {}
        self.token = server.issue_token(server.owner_username, "shop")
        server.issue_token(TEAMMATE, "shop")
        self.known = {}

    def run(self):
        schema = schemathesis.openapi.from_url(f"{self.server.url}/api/openapi.json")
        families = defaultdict(list)
        for operation in (result.ok() for result in schema.get_all_operations()):
            families[name_of(operation).partition(".")[0]].append(operation)
        # Last: a change of a connection would wait for the runner, and the token is given up.
        for family in ("runner", "token"):
            families[family] = families.pop(family)
        brain = Client(self.server.url, "shop", self.token, timeout=120)
        for family, operations in families.items():
            self.known = populate(brain, family, self.upstream)
            for operation in sorted(operations, key=lambda o: name_of(o).endswith(ENDS_THINGS)):
                self.fuzz(operation, GenerationMode.POSITIVE, self.examples)
                self.fuzz(operation, GenerationMode.NEGATIVE, self.examples // 3)
                print(operation.label, dict(self.statuses[name_of(operation)]), flush=True)
        return {"statuses": self.statuses, "faults": self.faults}

    def fuzz(self, operation, mode, examples):
        @hypothesis.seed(self.seed)
        @hypothesis.settings(
            max_examples=max(examples, 1),
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def send_each(case):
            self.send(name_of(operation), case)

        send_each()

    def send(self, name, case):
        if "{slug}" in case.path:
            case.path_parameters = {"slug": "shop"}
        case.body = self.pinned(name, self.made_real(name, case.body))
        case.query = self.pinned(name, self.made_real(name, case.query))
        if len(quote(ascii(case.query))) > 20_000:
            return  # The HTTP server refuses so long an address itself, in plain text.
        case.headers = {"Authorization": f"Bearer {self.token}"}
        response = case.call(base_url=self.server.url, session=self.session, timeout=120)
        self.statuses[name][response.status_code] += 1
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as failures:
            sent = ascii(case.query or case.body)[:1500]
            if name not in self.faults:
                self.faults[name] = f"{sent}: {str(failures.exceptions[0])[:500]}"
                print(name, self.faults[name], flush=True)

    def made_real(self, name, value):
        """Mostly swap what is made up for what exists, and drop what would only be refused."""
        if isinstance(value, list):
            return [self.made_real(name, item) for item in value]
        if not isinstance(value, dict):
            return value
        real = {}
        for field, item in value.items():
            keys = (f"{name}:{field}", f"{name.partition('.')[0]}:{field}", field)
            choices = next((self.known[key] for key in keys if key in self.known), None)
            if self.random.random() < 0.05:
                real[field] = item
            elif choices and item is not None:
                real[field] = self.random.choice(choices)
            elif field not in ("cursor", "request_id", "team"):
                real[field] = self.made_real(name, item)
        return real

    def pinned(self, name, arguments):
        """No generated value may become an address, a program or a long wait."""
        if not isinstance(arguments, dict):
            return arguments
        pins = {"url": self.upstream.url, "wait": 0, "provider": "absent"}
        if name.startswith("connection."):
            pins["command"] = self.upstream.command
        if name in ("mcp.call", "mcp.reconcile"):
            arguments = arguments | {"wait": 0}
        return arguments | {key: pin for key, pin in pins.items() if arguments.get(key) is not None}


def name_of(operation):
    return operation.definition.raw["operationId"].removesuffix(".get")


def main(folder, database_url, examples, seed):
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "This must run in a network namespace with only loopback."
    folder = Path(folder)
    env = {"DATABASE_URL": database_url, "RECOLLECT_RATE_LIMIT": 0, "RECOLLECT_QUIET_SECONDS": 0}
    with closing(HttpProcess()) as tools, RunningServer(folder / "home", env=env) as server:
        tools.ensure_running()
        upstream = Upstream(folder / "upstream", tools.port)
        report = Fuzzer(server, upstream, int(examples), int(seed)).run()
    (folder / "report.json").write_text(json.dumps(report))


main(*sys.argv[1:])
