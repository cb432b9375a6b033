"""Access that was stored under format version 1."""

from importlib import import_module
from types import SimpleNamespace

from django.apps import apps

from brains import audit
from brains.services.members import set_role
from memory.models import IndexPartition, ModelPolicy, Provider, Source
from tests.support.sessions import HostSession, prompt
from tools.models import UserGrant

MEMORY = import_module("memory.migrations.0015_upgrade_grants_and_sharing")
TOOLS = import_module("tools.migrations.0003_end_former_members_access")


def test_only_shared_brains_keep_the_provider_that_they_use(manager, shop):
    provider = Provider.objects.create(name="local", protocol="openai")
    for brain in (shop, manager.user.personal_brain):
        ModelPolicy.objects.create(brain=brain, enabled=True, provider=provider, model="small")

    MEMORY.grant_providers_in_use(apps, None)

    shared, personal = (manager.api.at(s)("policy.inspect")["model"] for s in ("shop", "personal"))
    assert shared["grants"] == [{"provider": "local", "models": ["small"], "daily_tokens": 200_000}]
    assert (shared["enabled"], personal["enabled"], personal["grants"]) == (True, False, [])


def test_sessions_that_were_shared_stay_so(writer, teammate, shop):
    HostSession(writer.agent).play(prompt("The kestrel queue drains at noon."))
    shop.share_sessions = True
    shop.save()

    as_then_named = {"Source": Source, "Shelf": IndexPartition}
    MEMORY.keep_shared_sessions(SimpleNamespace(get_model=lambda _, n: as_then_named[n]), None)

    assert teammate.api("source.inspect", id=str(Source.objects.get().pk))["private"] is False
    assert teammate.api.recalled("kestrel queue")


def test_a_former_members_tokens_and_rights_end(manager, writer, teammate, outsider, shop):
    manager.api("group.create", group="deploy")
    for name in ("writer", "teammate", "outsider"):
        manager.api("group.grant", group="deploy", user=name, right="use")
    set_role(shop, writer.user, None)
    audit.record_by_server(shop.pk, "member.revoke", shop, user=writer.user.pk)

    TOOLS.end_access(apps, None)

    set_role(shop, writer.user, writer.role)
    statuses = [each.api.post("memory.list").status_code for each in (writer, teammate, outsider)]
    assert statuses == [401, 200, 200]
    holders = set(UserGrant.objects.values_list("user__username", flat=True))
    assert holders == {"manager", "teammate", "outsider"}
