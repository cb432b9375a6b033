"""A model provider's address, as an administrator copies it from its vendor."""

import pytest

from memory.llm.providers import chat_endpoint
from memory.models import Provider
from tests.support.console import without_inlines
from tests.support.provider import ScriptedProvider, add_provider
from tests.support.sessions import HostSession, prompt

KEY = "provider-key-MERLIN"
VERSION = "?api-version=2024-10-21"
DEPLOYMENT = f"/openai/deployments/m/chat/completions{VERSION}"


@pytest.mark.parametrize(
    ("protocol", "ending", "path", "header"),
    [
        ("anthropic", "", "/v1/messages", "authorization"),
        ("anthropic", "/v1/", "/v1/messages", "authorization"),
        ("anthropic", "/v1/messages", "/v1/messages", "authorization"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions", "authorization"),
        ("openai", "/openai/v1/", "/openai/v1/chat/completions", "authorization"),
        ("openai", DEPLOYMENT, DEPLOYMENT, "api-key"),
        ("openai", f"/openai/deployments/m/{VERSION}", DEPLOYMENT, "api-key"),
        ("openai", f"/{VERSION}", DEPLOYMENT, "api-key"),
    ],
)
def test_an_address_works_as_its_vendor_shows_it(superuser, protocol, ending, path, header):
    page = f"/admin/memory/provider/{add_provider(superuser.brain).pk}/change/"
    form = {"name": "local", "protocol": protocol, "key": KEY}
    form |= without_inlines("grants", "keepers")
    with ScriptedProvider() as model:
        superuser.browser.post(page, form | {"base_url": model.url + ending})
        superuser.api("policy.set_model", enabled=True, provider="local", model="m")
        HostSession(superuser.agent).play(prompt("The ledger closes at 17:00 on weekdays."))
        model.shutdown()

    [(headers, _)] = model.requests
    assert (model.paths, superuser.api("policy.inspect")["model"]["backlog"]) == ([path], 0)
    assert [name.lower() for name, value in headers.items() if KEY in value] == [header]


def test_an_azure_resources_bare_endpoint_means_its_v1_api():
    endpoint = chat_endpoint("https://shop.openai.azure.com", KEY, "m")
    assert endpoint.url == "https://shop.openai.azure.com/openai/v1/chat/completions"
    assert endpoint.cap_names[0] == "max_completion_tokens"


@pytest.mark.parametrize(
    ("protocol", "address", "message"),
    [
        ("openai", f"https://llm.example{VERSION}&api-key={KEY}", "Only api-version"),
        ("openai", VERSION, "http or https"),
        ("openai", "https://shop.openai.azure.com/openai/deployments/m", "Add ?api-version"),
        ("anthropic", f"https://llm.example{VERSION}", "needs the OpenAI-compatible"),
    ],
)
def test_the_form_says_what_is_wrong_with_an_address(superuser, protocol, address, message):
    form = {"name": "hosted", "protocol": protocol, "base_url": address}
    assert message in superuser.browser.post("/admin/memory/provider/add/", form).text
    assert not Provider.objects.exists()
