"""Only an administrator's grant lets a Brain spend a provider's key."""

import pytest
from guardian.shortcuts import assign_perm

from memory.models import ModelPolicy, Provider
from tests.support.console import as_staff, page_of, without_inlines

ON = {"enabled": True, "provider": "local", "model": "small"}


@pytest.fixture
def provider(db):
    return Provider.objects.create(name="local", protocol="openai")


def save(browser, provider, **grant):
    stored = provider.grants.first()
    row = {"id": stored.pk if stored else "", "daily_tokens": 50_000, **grant}
    form = {"name": "local", "protocol": "openai", **without_inlines("keepers")}
    form |= {"grants-TOTAL_FORMS": 1, "grants-INITIAL_FORMS": int(bool(stored))}
    form |= {f"grants-0-{name}": value for name, value in row.items()}
    return browser.post(page_of(Provider, "change", provider.pk), form)


def test_a_reader_cannot_turn_it_on_in_her_personal_brain(reader, provider, superuser, shop):
    own = reader.api.at("personal")
    save(superuser.browser, provider, brain=shop.pk)
    assert own("policy.inspect")["model"]["providers"] == []
    assert own.refusal("policy.set_model", **ON)[0] == 404
    save(superuser.browser, provider, for_personal_brains="on")
    assert own("policy.set_model", **ON)["model"]["daily_tokens"] == 50_000


def test_a_brain_stays_within_its_grant_as_that_changes(manager, superuser, provider, shop):
    def policy():
        model = manager.api("policy.inspect")["model"]
        return model["enabled"], model["daily_tokens"]

    save(superuser.browser, provider, brain=shop.pk, allowed_models="small,tiny")
    assert "small, tiny" in manager.api.refusal("policy.set_model", **ON | {"model": "huge"})[1]
    assert "50,000" in manager.api.refusal("policy.set_model", **ON, daily_tokens=50_001)[1]
    manager.api("policy.set_model", **ON)
    assert "50,000" in manager.api.refusal("policy.set_model", daily_tokens=10**6)[1]
    save(superuser.browser, provider, brain=shop.pk, daily_tokens=20_000)
    assert policy() == (True, 20_000)
    save(superuser.browser, provider, brain=shop.pk, DELETE="on")
    assert policy() == (False, 20_000)
    assert manager.api.refusal("policy.set_model", enabled=True)[0] == 400
    actions = [each["action"] for each in manager.api("activity.list", action="provider")["items"]]
    assert actions == ["provider.revoke", "provider.grant", "provider.grant"]


def test_staff_grant_only_the_providers_that_they_keep(writer, provider, shop):
    browser = as_staff(writer.user, "change_provider")
    save(browser, provider, brain=shop.pk)
    assert not provider.grants.exists()
    assign_perm("grant_provider", writer.user, provider)
    save(browser, provider, brain=shop.pk)
    assert provider.grants.get().brain == shop


def test_a_provider_that_a_brain_uses_can_be_deleted(manager, superuser, provider, shop):
    provider.grants.create(brain=shop)
    manager.api("policy.set_model", **ON)
    superuser.browser.post(page_of(Provider, "delete", provider.pk), {"post": "yes"})
    assert not Provider.objects.exists()
    assert list(ModelPolicy.objects.values_list("enabled", "provider")) == [(False, None)]
