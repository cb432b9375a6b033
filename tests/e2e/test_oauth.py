"""Real MCP clients, given only a Brain's address, sign in through a real browser."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import httpx2
import mcp
import pytest
from mcp.client.oauth import AuthorizationFailedError, BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.e2e.chromium import audit, sign_in
from tests.support.server import PATIENCE_SECONDS

CLAIM = "Invoices round half-even."


class OfficialClient:
    """The SDK's client. It runs in a thread, since Playwright has this one's event loop."""

    def __init__(self, url, thread):
        self.url, self._thread, self._links = url, thread, Queue()
        self.auth = BrowserAuth("Acme Editor", open_url=self._open)

    def start(self, work):
        return self._thread.submit(asyncio.run, asyncio.wait_for(work, PATIENCE_SECONDS))

    def link(self):
        return self._links.get(timeout=PATIENCE_SECONDS)

    async def recall(self):
        async with (
            httpx2.AsyncClient(auth=self.auth, timeout=PATIENCE_SECONDS) as http,
            mcp.Client(streamable_http_client(self.url, http_client=http)) as client,
        ):
            result = await client.call_tool("memory.recall", {"query": "invoices"})
            return result.model_dump_json()

    async def _open(self, link):
        self._links.put(link)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_official_client_signs_in_refreshes_and_is_refused_once_revoked(server, team, visit):
    team.call("memory.contribute", text=CLAIM)
    with ThreadPoolExecutor(1) as thread:
        client = OfficialClient(f"{server.url}/api/brains/{team.brain}/mcp/agent", thread)
        recalling = client.start(client.recall())
        sign_in(page := visit(client.link()), server.owner_username, server.owner_password)
        expect(page.get_by_role("heading")).to_contain_text(f"“Acme Editor” use {team.brain}?")
        audit(page)
        press(page, "Allow")
        assert CLAIM in recalling.result()

        client.start(client.auth.for_server(client.url).refresh()).result()
        assert CLAIM in client.start(client.recall()).result()

        page.goto(f"/brains/{team.brain}/devices/")
        page.on("dialog", lambda dialog: dialog.accept())
        device = page.get_by_role("listitem").filter(has_text="Acme Editor (MCP client)")
        press(device, "Disconnect")
        expect(device).to_contain_text("disconnected")

        # Its access token and its refresh token both fail, so it has to ask its user again.
        recalling = client.start(client.recall())
        page.goto(client.link())
        press(page, "Deny")
        with pytest.RaisesGroup(
            AuthorizationFailedError, flatten_subgroups=True, allow_unwrapped=True
        ):
            recalling.result()

    page.goto("/")
    # The SDK's own page has no icon, and its listener has closed when the browser asks for one.
    page.problems[:] = [each for each in page.problems if "/favicon.ico" not in str(each)]
