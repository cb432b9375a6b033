"""Callers for tests that run in process: each goes through the real REST view."""

import json

from django.contrib.auth.models import User
from django.test import Client

from brains.access import actor_for_user
from brains.core.actors import Surface
from brains.schemas import CreateTokenInput
from brains.services.members import set_role
from brains.services.tokens import create_token


class Caller:
    def __init__(self, secret, slug):
        self.secret, self.slug = secret, slug
        self.client = Client(headers={"Authorization": f"Bearer {secret}"} if secret else {})

    def post(self, operation, /, **arguments):
        path = f"/api/brains/{self.slug}/{operation.replace('.', '/')}"
        return self.client.post(path, json.dumps(arguments), content_type="application/json")

    def __call__(self, operation, /, **arguments):
        response = self.post(operation, **arguments)
        assert response.status_code == 200, response.content
        return response.json()

    def refusal(self, operation, /, **arguments):
        """The status and message of a call that must fail."""
        response = self.post(operation, **arguments)
        assert 400 <= response.status_code < 500, response.content
        return response.status_code, response.json()["error"]["message"]

    def rpc(self, method, params, **headers):
        return self.client.post(
            f"/api/brains/{self.slug}/mcp/agent",
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            content_type="application/json",
            headers={"Accept": "application/json, text/event-stream", **headers},
        )

    def recalled(self, query, **arguments):
        return [item["text"] for item in self("memory.recall", query=query, **arguments)["items"]]

    def claims(self, **filters):
        return self("memory.list", **filters)["items"]

    def at(self, slug):
        return Caller(self.secret, slug)


class Person:
    """A user with a personal token (`api`), an agent token (`agent`) and a signed-in `browser`."""

    def __init__(self, username, brain, role):
        self.user = User.objects.get_or_create(username=username)[0]
        self.brain, self.role = brain, role
        set_role(brain, self.user, role)
        self.api = self.token(kind="personal")
        self.agent = self.token(kind="agent")

    def token(self, **options):
        actor = actor_for_user(self.user, self.brain.slug, Surface.SERVER)
        request = CreateTokenInput(**{"name": "laptop", "reaches_personal_brain": True, **options})
        issued = create_token(actor, request)
        caller = Caller(issued.token, self.brain.slug)
        caller.id = str(issued.id)
        return caller

    @property
    def browser(self):
        client = Client()
        client.force_login(self.user)
        return client
