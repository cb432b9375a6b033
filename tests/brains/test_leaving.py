"""Access that was taken away stays away."""

import pytest
from django.contrib.auth.models import Group

from brains.models import Invitation, Role
from brains.services.members import set_role
from tests.support.console import page_of, without_inlines
from tests.support.people import Person

REMOVE = "/brains/shop/members/remove/"


@pytest.fixture
def team(shop):
    return Group.objects.create(name="ops")


@pytest.fixture
def ben(manager, shop):
    person = Person("ben", shop, Role.MANAGER)
    manager.api("group.create", group="deploy")
    manager.api("group.grant", group="deploy", user="ben", right="use")
    person.browser.post("/brains/shop/members/invite/", {"role": "writer", "days": 7})
    return person


def holders(manager):
    (group,) = manager.api("group.list")["items"]
    return {grant["user"] or grant["team"] for grant in group["grants"]}


def assert_ended(manager, ben):
    manager.api("member.grant", user="ben", role="manager")
    assert [each.post("memory.list").status_code for each in (ben.api, ben.agent)] == [401, 401]
    assert holders(manager) == {"manager"}
    assert Invitation.objects.get().state == "revoked"


def test_a_new_role_brings_back_no_token_right_or_invitation(manager, ben):
    asked = manager.browser.get(REMOVE, {"user": "ben"}).text
    assert "Their tokens, tool rights and unused invitations" in asked
    assert ben.api("memory.list")["items"] == []
    manager.browser.post(REMOVE, {"user": "ben"})
    assert_ended(manager, ben)


@pytest.mark.parametrize("how", ["loses its role", "loses the member", "is deleted"])
def test_access_through_a_team_ends_when_the_team(manager, ben, team, superuser, shop, how):
    ben.user.groups.add(team)
    set_role(shop, team, Role.MANAGER)
    set_role(shop, ben.user, None)
    if how == "loses its role":
        manager.api("group.grant", group="deploy", team="ops", right="use")
        manager.api("member.revoke", team="ops")
    elif how == "loses the member":
        form = {"name": "ops", **without_inlines("grouprole_set", "teamgrant_set")}
        superuser.browser.post(page_of(Group, "change", team.pk), form)
    else:
        superuser.browser.post(page_of(Group, "delete", team.pk), {"post": "yes"})
    assert_ended(manager, ben)


def test_the_page_says_when_a_team_still_gives_access(manager, ben, team, shop):
    ben.user.groups.add(team)
    set_role(shop, team, Role.READER)
    still = "access as a reader, through the team ops"
    assert still in manager.browser.get(REMOVE, {"user": "ben"}).text
    assert still in manager.browser.post(REMOVE, {"user": "ben"}, follow=True).text
    assert ben.agent("workspace.list")["role"] == "reader"
    assert holders(manager) == {"manager", "ben"}


def test_the_log_says_what_changed_and_for_whom(manager, writer):
    manager.api("member.grant", user="writer", role="reader")
    for change in ({"retention_days": 7}, {"share_sessions": True}, {"excluded_paths": ["hr/"]}):
        manager.api("policy.set_capture", **change)
    manager.api("policy.set_learning", checkpoints=False, review_findings=False)
    summaries = [event["summary"] for event in manager.api("activity.list", limit=5)["items"]]
    assert summaries == [
        "checkpoints on → off",
        "excluded paths 0 → 1 (1 added, 0 removed)",
        "share sessions off → on",
        "retention days 30 → 7",
        "user writer · was writer · role reader",
    ]
    assert summaries[-1] in manager.browser.get("/brains/shop/activity/").text
