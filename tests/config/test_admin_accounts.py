from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp
from django.contrib.auth.models import Group, User

from brains.models import AuditEvent, GroupMapping
from tests.support.console import act, as_staff, page_of, without_inlines
from tools.models import Vault


def save(browser, user, **fields):
    page = page_of(User, "change", user.pk)
    inlines = [i.formset.prefix for i in browser.get(page).context["inline_admin_formsets"]]
    return browser.post(page, {"username": user.username, **without_inlines(*inlines), **fields})


def provider(name):
    return SocialApp.objects.create(provider="openid_connect", provider_id=name, name=name.title())


def linked(name, *providers, password=None):
    user = User.objects.create_user(name, password=password)
    for key in providers:
        SocialAccount.objects.create(user=user, provider=key, uid=name)
    return user


def test_usernames_differ_by_more_than_case(superuser, writer):
    browser = superuser.browser
    assert "already exists" in save(browser, writer.user, username="Superuser").text
    form = {"username": "Superuser", "usable_password": "false"}
    assert "already exists" in browser.post(page_of(User, "add"), form).text
    assert save(browser, writer.user, username="Writer").status_code == 302


def test_only_a_superuser_reactivates_and_the_log_has_the_direction(superuser, manager, writer):
    staff = as_staff(manager.user, "change_user")
    for browser, form, active in [
        (staff, {}, False),
        (staff, {"is_active": "on"}, False),
        (superuser.browser, {"is_active": "on"}, True),
    ]:
        assert save(browser, writer.user, **form).status_code == 302
        assert User.objects.get(username="writer").is_active is active
        logged = AuditEvent.objects.filter(action="user.update").first().details
        assert (logged["is_active"], logged["is_staff"], logged["is_superuser"]) in [
            (f"{'off → on' if active else 'on → off'}", False, False),
            (active, False, False),
        ]


def test_a_users_page_shows_their_ways_in(superuser, manager):
    provider("okta")
    user = linked("ann", "okta")
    page = page_of(User, "change", user.pk)
    assert ">Off<" in superuser.browser.get(page).text
    assert "Set a new one" in superuser.browser.get(page).text
    Authenticator.objects.create(user=user, type="totp", data={})
    seen = as_staff(manager.user, "view_user").get(page).text
    assert ">Okta<" in seen
    assert ">On<" in seen
    assert "Set a new one" not in seen


def test_passwords_are_changed_on_the_account_page(superuser):
    assert superuser.browser.post("/admin/password_change/").url == "/accounts/password/change/"


def test_vaults_are_for_superusers(manager):
    vault = Vault.objects.create(name="main", address="http://127.0.0.1")
    browser = as_staff(manager.user, "change_vault", "add_vault", "change_vaultprefix")
    for page in (page_of(Vault), page_of(Vault, "add"), page_of(Vault, "change", vault.pk)):
        assert browser.post(page).status_code == 403


def test_a_group_that_is_no_longer_mapped_loses_the_providers_users(superuser):
    provider("okta")
    old, new = (Group.objects.create(name=name) for name in ("old", "new"))
    ann, local = linked("ann", "okta"), linked("local")
    old.user_set.set([ann, local])
    first, second = (
        GroupMapping.objects.create(provider="okta", provider_group=name, group=old)
        for name in "ab"
    )
    act(superuser.browser, "delete_selected", first, post="yes")
    assert old.user_set.count() == 2

    form = {"provider": "okta", "provider_group": "b", "group": new.pk}
    superuser.browser.post(page_of(GroupMapping, "change", second.pk), form)
    assert list(old.user_set.all()) == [local]
    left = AuditEvent.objects.get(action="user.leave_group")
    assert (left.user, left.details) == (superuser.user, {"group": old.pk, "provider": "okta"})
    changed = AuditEvent.objects.get(action="groupmapping.update").details
    assert (changed["group"], changed["provider"]) == (new.pk, "okta")

    new.user_set.add(ann)
    superuser.browser.post(page_of(GroupMapping, "delete", second.pk), {"post": "yes"})
    assert not new.user_set.exists()


def test_deleting_a_provider_first_counts_who_is_stranded(superuser, settings):
    okta, other, browser = provider("okta"), provider("other"), superuser.browser
    linked("ann", "okta")
    linked("bob", "okta", "other")
    linked("cat", "okta", password="a password")
    GroupMapping.objects.create(provider="okta", provider_group="a", group=Group.objects.create())
    page = page_of(SocialApp, "delete", okta.pk)
    asked = browser.get(page).text
    assert "Linked identities: 3" in asked
    assert "Group mappings: 1" in asked
    assert "no way to sign in: 1." in asked
    assert "no way to sign in: 2." in act(browser, "delete_selected", okta, other).text
    settings.SSO_ONLY = True
    assert "no way to sign in: 2." in browser.get(page).text
