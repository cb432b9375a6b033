"""Connections from the files in which agent hosts list their MCP servers."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.database import tables_holding
from tests.support.hosted import MARK, KeyServer, OAuthServer
from tools.connections.mcp_json import read_servers
from tools.models import Connection

PAGE = "/brains/shop/tools/import/"
URL = "https://tools.example/mcp"
FILES = {"files": {"command": "npx", "args": ["-y", "files", "/srv/Übersicht"]}}
ORDINARY = ["demo", "--max-tokens", "4000", "--sort-key", "name", "--output-tokens=500"]


def read(entry, **values):
    (server,) = read_servers(json.dumps({"mcpServers": {"demo": entry}}), values)
    return server


def bearer(secret):
    return {
        "url": URL,
        "credential": {"header": "Authorization", "scheme": "Bearer", "secret": secret},
    }


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"mcpServers": FILES, "preferences": {}}),
        json.dumps({"servers": FILES, "inputs": []}),
        json.dumps({"mcp": {"servers": FILES}, "editor.tabSize": 2}),
        json.dumps(FILES),
        f"```json\n{json.dumps(FILES)}\n```",
        f'// Ours\n{{"servers": /* all */ {json.dumps(FILES)},}}',
    ],
)
def test_each_hosts_form_is_read(text):
    (server,) = read_servers(text, {})
    assert (server.name, server.arguments["command"][-1]) == ("files", "/srv/Übersicht")


@pytest.mark.parametrize(
    ("entry", "arguments"),
    [
        ({"type": "sse", "url": f"{URL}?read_only=true"}, {"url": f"{URL}?read_only=true"}),
        ({"url": "${BASE:-https://tools.example}/mcp"}, {"url": URL}),
        ({"url": "${GIVEN}/mcp"}, {"url": URL}),
        ({"url": URL, "headers": {"Authorization": "Bearer hunter2"}}, bearer("hunter2")),
        ({"url": URL, "headers": {"Authorization": "Bearer ${T:-hunter2}"}}, bearer("hunter2")),
        (
            {"url": URL, "headers": {"X-Toolsets": "issues", "Authorization": "Bearer hunter2"}},
            bearer("hunter2") | {"headers": {"X-Toolsets": "issues"}},
        ),
        (
            {"url": URL, "headers": {"X-Api-Key": "${input:api-key}"}},
            {
                "url": URL,
                "auth": "personal_key",
                "key_header": {"header": "X-Api-Key", "scheme": ""},
            },
        ),
        (
            {"url": f"{URL}?tavilyApiKey=a+b/c&v=2"},
            {
                "url": f"{URL}?v=2",
                "credential": {"header": "?tavilyApiKey", "scheme": "", "secret": "a+b/c"},
            },
        ),
        (
            {"url": "https://ann:pw@tools.example/mcp"},
            {
                "url": URL,
                "credential": {"header": "Authorization", "scheme": "Basic", "secret": "YW5uOnB3"},
            },
        ),
        (
            {
                "command": "npx",
                "args": ["mcp-remote@latest", URL, "--header", "Authorization:${AUTH}"],
                "env": {"AUTH": "Bearer hunter2"},
            },
            bearer("hunter2"),
        ),
        (
            {
                "url": URL,
                "auth": {"CLIENT_ID": "ours", "CLIENT_SECRET": "hunter2", "scopes": ["a"]},
            },
            {
                "url": URL,
                "auth": "oauth",
                "oauth": {"client_id": "ours", "client_secret": "hunter2", "scopes": "a"},
            },
        ),
        (
            {
                "command": "docker",
                "args": ["run", "-e", "PAT=hunter2", "gh"],
                "env": {"DEBUG": True},
            },
            {
                "command": ["docker", "run", "-e", "PAT", "gh"],
                "runner_options": ["--env", "DEBUG=true", "--secret", "PAT=env:PAT"],
            },
        ),
        (
            {
                "url": URL,
                "headers": {
                    "Accept": "*/*",
                    "Content-Type": "a/b",
                    "Authorization": "Bearer hunter2",
                },
            },
            bearer("hunter2"),
        ),
        (
            {"url": URL, "oauth": False, "headers": {"Authorization": "Bearer {env:KEY}"}},
            {
                "url": URL,
                "auth": "personal_key",
                "key_header": {"header": "Authorization", "scheme": "Bearer"},
            },
        ),
        (
            {"command": ["uvx", "aws"], "environment": {"REGION": "us-east-1", "LOG": "ERROR"}},
            {
                "command": ["uvx", "aws"],
                "runner_options": ["--env", "REGION=us-east-1", "--env", "LOG=ERROR"],
            },
        ),
        (
            {"command": "demo", "args": None, "env": None},
            {"command": ["demo"], "runner_options": []},
        ),
        ({"command": ORDINARY}, {"command": ORDINARY, "runner_options": []}),
        ({"url": f"{URL}?sort_key=name"}, {"url": f"{URL}?sort_key=name"}),
        ({"command": "uvx demo"}, {"command": ["uvx", "demo"], "runner_options": []}),
        ({"command": r"bin\demo.exe"}, {"command": [r"bin\demo.exe"], "runner_options": []}),
    ],
)
def test_secrets_are_taken_out_of_a_server(entry, arguments):
    server = read(entry, GIVEN="https://tools.example")
    assert (server.arguments, server.problem) == (arguments, "")
    assert "hunter2" not in repr(server)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "demo", "args": ["--api-key", "hunter2"]}, "hold a secret"),
        ({"command": "demo", "args": ["--sort-key", "a", "--key", "hunter2"]}, "hold a secret"),
        ({"command": "demo", "args": ["--token=hunter2"]}, "hold a secret"),
        ({"command": "demo", "args": ["postgresql://ann:hunter2@db/shop"]}, "hold a secret"),
        ({"command": "demo", "args": ["${API_TOKEN}"]}, "hold a secret"),
        ({"command": "npx", "args": ["x", "--config", '{"apiKey":"hunter2"}']}, "hold a secret"),
        ({"command": "npx", "args": ["x", "--header", "X-Key: hunter2"]}, "hold a secret"),
        ({"url": "https://tools.example/s/Zk3vQ9xLp2Wm7Rt5Yb8Nc4Hd/mcp"}, "hold a secret"),
        ({"url": "https://tools.example/${API_TOKEN}/mcp"}, "hold a secret"),
        ({"command": "demo", "args": ["${workspaceFolder}"]}, "needs a value"),
        ({"command": "demo", "args": "hunter2"}, "`args` is not"),
        ({"command": "demo", "args": ["--project", "${PWD}"]}, "needs a value"),
        ({"command": "demo", "disabled": True}, "disabled"),
        ({"command": ["demo"], "enabled": False}, "disabled"),
        ({"command": "/usr/bin/recollect", "args": ["mcp"]}, "Recollect itself"),
        ({"url": "https://[hunter2/"}, "cannot be read"),
        ({"url": "ws://tools.example"}, "such as https"),
    ],
)
def test_a_server_that_cannot_be_added_is_skipped_and_not_quoted(manager, entry, cause):
    text = json.dumps({"mcpServers": {"demo": entry} | FILES})

    answer = manager.api("connection.import", text=text, variables={"API_TOKEN": "hunter2"})

    skipped, added = answer["items"]
    assert (skipped["status"], added["status"]) == ("skipped", "added")
    assert cause in skipped["problem"]
    assert "hunter2" not in str(answer)
    assert Connection.objects.get().name == "files"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"mcpServers": hunter2}', "line 2"),
        ("[" * 5000, "not JSON"),
        ('{"name": "hunter2"}', "names no server"),
        (json.dumps({f"s{n}": {"command": "x"} for n in range(51)}), "more than 50"),
    ],
    ids=["syntax", "depth", "another file", "too many"],
)
def test_a_bad_file_is_explained_and_not_shown_again(manager, text, cause):
    page = manager.browser.post(PAGE, {"text": text}).text
    assert (cause in page, "hunter2" in page) == (True, False)


@pytest.mark.parametrize("setting", ["envFile", "cwd", "headersHelper"])
def test_a_setting_that_is_not_carried_over_is_named(setting):
    (note,) = read({"command": "demo", setting: "./there"}).notes
    assert setting in note


def test_an_oauth_client_stays_beside_a_secret_header_unless_that_signs_in():
    beside, instead = (
        read({"url": URL, "oauth": {"clientId": "ours"}, "headers": {name: "hunter2"}})
        for name in ("X-Api-Key", "Authorization")
    )

    assert (beside.arguments["auth"], beside.arguments["oauth"]["client_id"]) == ("oauth", "ours")
    assert beside.arguments["headers"] == {"X-Api-Key": "hunter2"}
    assert "credential" not in beside.arguments
    assert instead.arguments.keys() == {"url", "credential"}
    assert "OAuth client is left out" in instead.notes[0]


def test_names_are_made_fit_and_never_replace_a_connection(manager):
    manager.api("connection.create", name="taken", command="first")
    names = ("taken", "My Server", "my.server", "Поиск", "検索", "!")
    text = json.dumps({name: {"command": "second"} for name in names})

    items = manager.api("connection.import", text=text, group="all")["items"]

    assert [each["status"] for each in items] == ["skipped", "added", "skipped", *["added"] * 3]
    assert {each.name: (each.command, each.group.name) for each in Connection.objects.all()} == {
        "taken": (["first"], "taken"),
        **dict.fromkeys(["my-server", "poisk", "jiansuo", "server"], (["second"], "all")),
    }


def test_a_private_address_still_needs_an_administrator(manager):
    with KeyServer() as hosted:
        (item,) = manager.api("connection.import", text=json.dumps({"a": {"url": hosted.url}}))[
            "items"
        ]
        assert ("administrator" in item["problem"], hosted.requests) == (True, [])


def test_a_manager_uploads_previews_and_adds(manager, writer, settings):
    settings.PUBLIC_URL = "http://localhost"
    manager.user.is_superuser = True
    manager.user.save()
    with KeyServer(f"{MARK}-1", f"{MARK}-2") as keyed, OAuthServer() as hosted:
        servers = {
            "query": {"url": f"{keyed.url}?api_key={MARK}-1", "headers": {"X-Team": "shop"}},
            "header": {"url": keyed.url, "headers": {"X_API_KEY": "${env:KEY}"}},
            "signed": {"type": "http", "url": hosted.url},
            "local": {"command": "demo", "env": {"API_TOKEN": f"{MARK}-3"}},
            "unticked": {"command": "demo"},
        }
        text = json.dumps({"mcpServers": servers}, indent=2).replace("\n", "\r\n")
        file = SimpleUploadedFile(".mcp.json", text.encode("utf-16"))
        browser = manager.browser

        preview = browser.post(PAGE, {"file": file}).text

        assert (Connection.objects.count(), keyed.requests, hosted.requests) == (0, [], [])
        sealed = re.search(r'name="sealed" value="(.+?)"', preview)[1]
        form = {"sealed": sealed, "server": list(servers)[:4], "variable:KEY": f"{MARK}-2"}
        manager.api("member.grant", user="writer", role="manager")
        assert writer.browser.post(f"{PAGE}confirm/", form).status_code == 400
        result = browser.post(f"{PAGE}confirm/", form).text

    assert result.count("It lists 1 tool.") == 2
    assert set(keyed.seen) == {f"{MARK}-1", f"{MARK}-2"}
    assert keyed.requests[-1].headers["x-team"] == "shop"
    assert dict(Connection.objects.values_list("name", "auth")) == {
        "query": "credential",
        "header": "credential",
        "signed": "oauth",
        "local": "credential",
    }
    local = browser.get("/brains/shop/tools/connections/local/").text
    assert "allow local --secret API_TOKEN=env:API_TOKEN" in local
    assert "--secrets-from" in local
    assert "Start a runner" in local
    assert MARK not in preview + result + local
    assert not tables_holding(MARK)
