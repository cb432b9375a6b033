import pytest
from django.contrib.auth.models import Group, User

from brains.access import role_in
from brains.models import AuditEvent, Brain, Role
from brains.services.members import set_role
from tests.support.console import act, as_staff, grants, page_of, without_inlines
from tools.models import TeamGrant, ToolGroup, UserGrant


def save_roles(browser, brain, *rows, name="Shop"):
    form = {
        "name": name,
        "slug": brain.slug,
        **grants("user_roles", "user", *rows),
        **without_inlines("group_roles"),
    }
    return browser.post(page_of(Brain, "change", brain.pk), form, follow=True)


def stored(person, **more):
    return {"id": person.brain.user_roles.get(user=person.user).pk, **more}


def test_a_changed_role_replaces_the_old_one(superuser, manager, writer, shop):
    save_roles(superuser.browser, shop, (writer.user, "brain_reader", stored(writer)))
    assert role_in(writer.user, shop) is Role.READER
    assert AuditEvent.objects.get(action__startswith="member.").details["role"] == "reader"


def test_a_role_given_to_oneself_is_flagged(superuser, manager, shop):
    save_roles(superuser.browser, shop, (superuser.user, "brain_writer"))
    flagged = superuser.browser.get(page_of(AuditEvent), {"flag": "self"})
    assert [event.brain for event in flagged.context["cl"].result_list] == [shop]


def test_a_role_given_to_ones_own_team_is_flagged_in_the_portal_too(superuser, manager):
    Group.objects.create(name="ops").user_set.set([superuser.user, manager.user])
    for person in (manager, superuser):
        form = {"holder": "team", "name": "ops", "role": "manager"}
        assert person.browser.post("/brains/shop/members/", form).status_code == 302
    assert AuditEvent.objects.get(details__self_granted=True).user == superuser.user


def test_the_last_manager_cannot_step_down_and_keeps_what_was_typed(manager, shop):
    browser = as_staff(manager.user, "change_brain")
    row = (manager.user, "brain_manager", stored(manager, DELETE="on"))
    page = save_roles(browser, shop, row, name="Renamed").text
    assert "without a manager" in page
    assert 'value="Renamed"' in page
    assert Brain.objects.get(pk=shop.pk).name == "Shop"
    assert role_in(manager.user, shop) is Role.MANAGER


def test_one_save_can_hand_a_brain_over(manager, outsider, shop):
    row = (manager.user, "brain_reader", stored(manager))
    save_roles(as_staff(manager.user, "change_brain"), shop, row, (outsider.user, "brain_manager"))
    assert [role_in(p.user, shop) for p in (manager, outsider)] == [Role.READER, Role.MANAGER]


def test_a_superuser_is_told_when_a_brain_loses_its_last_manager(superuser, manager, shop):
    row = (manager.user, "brain_manager", stored(manager, DELETE="on"))
    assert "Shop has no manager" in save_roles(superuser.browser, shop, row).text


def test_two_roles_for_one_user_are_refused(superuser, outsider, shop):
    rows = [(outsider.user, "brain_reader"), (outsider.user, "brain_manager")]
    assert "two roles" in save_roles(superuser.browser, shop, *rows).text
    assert role_in(outsider.user, shop) is None


def test_a_new_brain_is_managed_by_its_maker(superuser):
    form = {"name": "New", "slug": "new", **without_inlines("user_roles", "group_roles")}
    superuser.browser.post(page_of(Brain, "add"), form)
    assert Brain.objects.get(slug="new").user_roles.get().user == superuser.user


@pytest.fixture
def tools(manager):
    manager.api("group.create", group="deploy")
    return ToolGroup.objects.get()


def save_rights(browser, group, users=(), teams=(), **fields):
    form = grants("user_grants", "user", *users) | grants("team_grants", "group", *teams) | fields
    return browser.post(page_of(ToolGroup, "change", group.pk), form, follow=True)


def test_tool_rights_are_granted_flagged_and_revoked(superuser, writer, tools):
    team = Group.objects.create(name="ops")
    users = [(writer.user, "tools_use"), (superuser.user, "tools_use")]
    save_rights(superuser.browser, tools, users, [(team, "tools_share")])
    use = UserGrant.objects.filter(permission__codename="tools_use")
    assert {g.user.username: g.self_granted for g in use} == {"writer": False, "superuser": True}
    assert TeamGrant.objects.get().group == team
    assert AuditEvent.objects.filter(action="group.grant", user=superuser.user).count() == 3
    assert "Self-granted" in superuser.browser.get(page_of(ToolGroup, "change", tools.pk)).text

    row = {"id": use.get(user=writer.user).pk, "DELETE": "on"}
    save_rights(superuser.browser, tools, [(writer.user, "tools_use", row)])
    assert writer.api("group.list")["items"][0]["rights"] == []
    assert AuditEvent.objects.get(action="group.revoke").user == superuser.user


def test_staff_need_share_to_grant(writer, tools):
    browser = as_staff(writer.user, "change_toolgroup")
    assert "This needs Share" in save_rights(browser, tools, [(writer.user, "tools_use")]).text
    assert not UserGrant.objects.filter(user=writer.user).exists()


def test_a_tool_group_is_made_changed_and_deleted_by_its_operations(superuser, writer, shop):
    browser = superuser.browser
    form = {"brain": shop.pk, "name": "deploy", **without_inlines("team_grants")}
    form |= grants("user_grants", "user", (writer.user, "tools_use"))
    browser.post(page_of(ToolGroup, "add"), form)
    group = ToolGroup.objects.get()
    assert "already" in browser.post(page_of(ToolGroup, "add"), form).text
    save_rights(browser, group, environment="production")
    (listed,) = writer.api("group.list")["items"]
    assert (listed["rights"], listed["environment"]) == (["use"], "production")
    assert "Grants: 3" in act(browser, "remove", group).text
    act(browser, "remove", group, confirmed="yes")
    actions = set(AuditEvent.objects.values_list("action", flat=True))
    assert {"group.create", "group.update", "group.delete"} <= actions
    assert not ToolGroup.objects.exists()


def test_a_groups_members_are_edited_and_audited(superuser, writer, reader):
    team = Group.objects.create(name="ops")
    team.user_set.add(reader.user)
    form = {"name": "ops", "members": [writer.user.pk, superuser.user.pk]}
    form |= without_inlines("grouprole_set", "teamgrant_set")
    superuser.browser.post(page_of(Group, "change", team.pk), form)
    assert set(team.user_set.all()) == {writer.user, superuser.user}
    joined = AuditEvent.objects.filter(action="user.join_group")
    assert {event.target: event.details["self_granted"] for event in joined} == {
        f"user:{writer.user.pk}": False,
        f"user:{superuser.user.pk}": True,
    }
    assert AuditEvent.objects.get(action="user.leave_group").target == f"user:{reader.user.pk}"
    assert AuditEvent.objects.get(target=f"group:{team.pk}").action == "team.update"
    found = superuser.browser.get(
        "/admin/autocomplete/?app_label=auth&model_name=user_groups&field_name=user&term=writ"
    )
    assert [result["text"] for result in found.json()["results"]] == ["writer"]


def test_a_group_that_is_the_last_manager_cannot_be_deleted(superuser, writer, shop):
    team = Group.objects.create(name="leads")
    team.user_set.add(writer.user)
    set_role(shop, team, Role.MANAGER)
    page = page_of(Group, "delete", team.pk)
    assert "last manager of Shop" in superuser.browser.post(page, {"post": "yes"}).text
    set_role(shop, writer.user, Role.MANAGER)
    superuser.browser.post(page, {"post": "yes"})
    assert not Group.objects.exists()
    assert AuditEvent.objects.filter(action="user.leave_group").count() == 1


def test_staff_who_edit_users_cannot_raise_anyone(superuser, writer, reader):
    browser, team = as_staff(writer.user, "change_user"), Group.objects.create(name="ops")
    form = {"username": "renamed", "is_active": "on", "is_superuser": "on", "groups": team.pk}
    browser.post(page_of(User, "change", reader.user.pk), form)
    changed = User.objects.get(username="renamed")
    assert (changed.is_superuser, changed.groups.count()) == (False, 0)
    assert browser.post(page_of(User, "change", superuser.user.pk), form).status_code == 403
    assert browser.get(f"/admin/auth/user/{reader.user.pk}/password/").status_code == 403


def test_a_superuser_adds_a_user_and_sets_a_password(superuser):
    first, second = (
        {"password1": word, "password2": word} for word in ("tall-oak-1", "tall-oak-2")
    )
    superuser.browser.post(page_of(User, "add"), {"username": "new", **first})
    superuser.browser.post(
        f"/admin/auth/user/{User.objects.get(username='new').pk}/password/", second
    )
    assert User.objects.get(username="new").check_password("tall-oak-2")
    assert AuditEvent.objects.filter(action__in=["user.create", "user.update"]).count() == 2
