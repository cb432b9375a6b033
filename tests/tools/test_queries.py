"""The prepared SQL of a call, against the ORM."""

from datetime import timedelta
from itertools import product

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from guardian.shortcuts import assign_perm

from brains.access import personal_brain_of, visible_brains
from brains.models import Role
from recollect_client._shared.upstream.model import Outcome, fingerprint
from tests.support.hosted import Hosted
from tests.support.runners import DONE, ECHO, LOOK, connect_demo
from tools.access import has_right
from tools.calls import lifecycle, queries
from tools.connections.sessions import use_link
from tools.models import ArgumentRule, Call, Connection, TeamGrant, Tool, ToolRight, UserGrant


def columns(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


def standing_of(user, brain):
    return queries.find_standing(Call(brain=brain, user=user, connection_name="demo", tool="echo"))


@pytest.mark.parametrize("holder", ["user", "team"])
def test_it_finds_the_rights_that_the_access_functions_find(shop, manager, outsider, holder):
    connect_demo(manager)
    user, group = outsider.user, shop.tool_groups.get()
    (team := Group.objects.create(name="ops")).user_set.add(user)
    grantee = {"user": user, "team": team}[holder]
    assign_perm(ToolRight.USE.codename, grantee, shop.tool_groups.create(name="other"))
    on_brain = [Role.READER.codename, Role.MANAGER.codename, "view_brain"]
    on_group = [(ToolRight.MANAGE, None), *((ToolRight.USE, hours) for hours in (None, 1, -1))]
    found = set()

    for case in product(on_brain, on_group, (False, True), (False, True)):
        permission, (right, hours), user.is_superuser, user.is_active = case
        with transaction.atomic():
            user.save()
            assign_perm(permission, grantee, shop)
            assign_perm(right.codename, grantee, group)
            for grants in (UserGrant.objects, TeamGrant.objects):
                expiry = hours and timezone.now() + timedelta(hours=hours)
                grants.filter(content_object=group).update(expires_at=expiry)
            standing = standing_of(user, shop)
            has_role = visible_brains(user).contains(shop)
            expected = (has_role, has_right(user, ToolRight.USE, group.pk))
            transaction.set_rollback(True)
        assert (standing.has_role, standing.has_use) == expected, case
        found.add(expected)

    assert len(found) == 4


def test_only_its_owner_has_a_role_in_a_personal_brain(writer, superuser):
    personal = personal_brain_of(writer.user)
    personal.connections.create(name="demo", group=personal.tool_groups.create(name="demo"))

    roles = [standing_of(person.user, personal).has_role for person in (writer, superuser)]

    assert roles == [True, False]


def test_its_rows_are_those_of_the_orm(manager):
    connect_demo(manager, ECHO, LOOK)
    manager.api("group.grant", group="demo", user="manager", right="use")
    manager.api("rule.add", connection="demo", argument="project", values=["Größe"], tools=["look"])
    manager.agent("mcp.call", connection="demo", tool="echo", arguments={"a": '"\\'}, wait=0)
    call, demo = Call.objects.get(), Connection.objects.get()

    locked, standing = queries.lock_call(call.pk), queries.find_standing(call)

    found = [locked, locked.connection, locked.connection.group, standing.tool, *standing.rules]
    stored = [call, demo, demo.group, Tool.objects.get(name="echo"), ArgumentRule.objects.get()]
    assert list(map(columns, found)) == list(map(columns, stored))


def test_a_call_on_the_service_builds_no_queryset(superuser):
    with Hosted() as hosted:
        superuser.api("connection.create", name="demo", url=hosted.url)
    superuser.api("connection.approve", name="demo")
    superuser.api("group.grant", group="demo", user="superuser", right="use")
    digest, call = fingerprint(Tool.objects.get().definition), {"connection": "demo", "wait": 0}

    with CaptureQueriesContext(connection) as requesting:
        call_id = superuser.api("mcp.call", tool="whoami", **call)["id"]
    statements = [query["sql"] for query in requesting]
    with CaptureQueriesContext(connection) as sending:
        lifecycle.start(call_id, 0, digest)
        assert lifecycle.finish(call_id, 0, Outcome(**DONE)).state == "succeeded"
    statements += [query["sql"] for query in sending]

    # The SELECT is for the answer, which only a call that has not finished at once needs.
    verbs = [statement.split()[0] for statement in statements if '"tools_' in statement]
    assert verbs == ["SELECT"]


def test_a_listing_is_news_only_if_it_differs_from_the_one_before(superuser):
    def has_news():
        return use_link(Connection.objects.get(), superuser.user.pk, lambda link: link.has_news)

    with Hosted() as hosted:
        superuser.api("connection.create", name="demo", url=hosted.url)
        assert not has_news()
        hosted.descriptions["anyone"] = "Changed."
        assert [has_news(), has_news()] == [True, False]
