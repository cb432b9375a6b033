"""The portal's forms word a refusal with their own labels."""

import pytest

OAUTH = {"auth": "oauth", "client_id": "ours"}
BAD_HEADER = "Header: Give only its name, such as X-API-Key."
BAD_SECRET = "Secret: A secret is one line of"
BOTH = "Give either the secret or its path in Vault, not both."


@pytest.mark.parametrize(
    ("fields", "beginnings"),
    [
        ({"auth": "oauth", "secret": "a long secret"}, ["Give the client id with its secret."]),
        (OAUTH | {"secret": "a long secret", "vault_path": "a/b"}, [BOTH]),
        ({"secret": "a long secret", "vault_path": "a/b"}, [BOTH]),
        (OAUTH | {"secret": "é"}, [BAD_SECRET]),
        ({"secret": "é", "header": "X-Key: 1"}, [BAD_HEADER, BAD_SECRET]),
        ({"auth": "personal_key", "header": "X Key"}, [BAD_HEADER]),
        ({"vault_path": "/a/b"}, ["Or its path in Vault: Give a path such as"]),
        (
            {"auth": "oauth", "client_id": "a b", "scopes": '"read"'},
            ["OAuth client id: Give it in ASCII", "OAuth scopes: Give them in ASCII"],
        ),
        ({"address": "https://"}, ["Address: Give an address such as"]),
        ({"address": "demo", "runs_on": "service"}, ["Runs on: The service starts no commands."]),
        ({"address": "demo", "auth": "oauth"}, ["Signs in with: Accounts work only on"]),
        ({"address": "demo", "secret": "a long secret"}, ["A runner finds its secrets itself."]),
    ],
)
def test_the_connection_form_names_its_own_fields(manager, fields, beginnings):
    form = {"name": "demo", "address": "http://127.0.0.1/mcp"} | fields

    errors = manager.browser.post("/brains/shop/tools/new/", form).context["form"].errors["__all__"]

    shown = zip(errors, beginnings, strict=True)
    assert [error[: len(beginning)] for error, beginning in shown] == beginnings


def test_the_grant_form_names_its_own_fields(manager):
    manager.api("group.create", group="demo")
    form = {"holder": "user", "name": "manager", "right": "use", "expires_at": "2020-01-01T00:00"}

    page = manager.browser.post("/brains/shop/tools/groups/demo/", form)

    assert "Until (UTC, for Use): That time has passed." in page.text
