import re
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import Client

from brains.models import AuditEvent, Invitation

PASSWORD = "a long phrase"
CODE = "/accounts/two-factor/code/"


def sign_in(password=PASSWORD, **request):
    return Client().post("/accounts/login/", {"login": "lee", "password": password}, **request)


def code_for(secret):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30))


@pytest.fixture
def lee(db):
    return User.objects.create_user("lee", password=PASSWORD)


@pytest.fixture
def second_factor(lee, django_capture_on_commit_callbacks):
    """Turns it on through the pages, and gives the key and the recovery codes."""
    browser = sign_in().client
    confirm = browser.get("/accounts/two-factor/app/activate/")["Location"]
    page = browser.post(confirm, {"password": PASSWORD}, follow=True)
    secret = re.search(r"<code>(\w+)</code>", page.text)[1]
    with django_capture_on_commit_callbacks(execute=True):
        page = browser.post(page.request["PATH_INFO"], {"code": code_for(secret)}, follow=True)
    return secret, re.findall(r"<li>(\d+)</li>", page.text)


def test_failed_sign_ins_lock_an_account_under_every_name_and_address(lee, who):
    for attempt in range(5):
        assert "not correct" in sign_in("wrong", REMOTE_ADDR=f"127.0.0.{attempt + 2}").text
    page = sign_in(headers={"Host": "localhost"})
    assert (who(page.client), "Wait five minutes" in page.text) == (None, True)
    with connection.cursor() as cursor:  # Where every process finds the count.
        cursor.execute("DELETE FROM recollect_cache")
    assert who(sign_in().client) == "lee"


def test_a_flood_from_one_address_gets_a_readable_page(lee):
    page = [sign_in("") for _ in range(31)][-1]
    assert (page.status_code, "Wait a minute" in page.text) == (429, True)


def test_single_sign_on_only_refuses_passwords(lee, arrive, settings, client, who):
    settings.SSO_ONLY = True
    assert 'type="password"' not in client.get("/accounts/login/").text
    page = sign_in()
    assert (who(page.client), "takes no passwords" in page.text) == (None, True)
    assert who(arrive("ana").client) == "ana"


def test_a_password_alone_no_longer_signs_in(second_factor, who):
    secret, _ = second_factor
    browser = sign_in().client
    assert "Incorrect code" in browser.post(CODE, {"code": "1"}).text
    assert who(browser) is None
    browser.post(CODE, {"code": code_for(secret)})
    assert who(browser) == "lee"
    assert "Turn off" in browser.get("/accounts/").text
    assert secret not in str(list(Authenticator.objects.values()))
    assert AuditEvent.objects.filter(action="two_factor.add").exists()


def test_a_recovery_code_works_once(second_factor, who):
    _, codes = second_factor
    outcomes = [who(sign_in().client.post(CODE, {"code": codes[0]}).client) for _ in range(2)]
    assert (len(codes), outcomes) == (10, ["lee", None])


def test_a_linked_provider_does_not_skip_the_code(second_factor, arrive, who):
    _, codes = second_factor
    signed_in = sign_in().client.post(CODE, {"code": codes[0]}).client
    arrive("lee", at="/accounts/providers/sso/link/", browser=signed_in)
    browser = arrive("lee").client
    assert who(browser) is None
    browser.post(CODE, {"code": codes[1]})
    assert who(browser) == "lee"


def test_cancelling_at_the_code_ends_the_attempt(second_factor, who):
    browser = sign_in().client
    browser.post("/accounts/logout/")
    browser.post(CODE, {"code": second_factor[1][0]})
    assert who(browser) is None


def test_guessing_codes_is_limited(second_factor):
    browser = sign_in().client
    assert "Too many" in [browser.post(CODE, {"code": "1"}) for _ in range(6)][-1].text


def test_its_owner_renews_codes_and_turns_it_off(second_factor, who):
    _, codes = second_factor
    browser = sign_in().client.post(CODE, {"code": codes[0]}).client
    browser.post("/accounts/two-factor/confirm/", {"code": codes[1]})
    for page in ("recovery-codes/generate", "app/deactivate"):
        assert browser.get(f"/accounts/two-factor/{page}/").status_code == 200
        assert codes[2] not in browser.post(f"/accounts/two-factor/{page}/", follow=True).text
    assert who(sign_in().client) == "lee"


def test_the_operator_resets_a_factor_that_cannot_be_read(second_factor, settings, who):
    settings.SECRET_KEY = "another"
    assert "reset_two_factor" in sign_in().client.post(CODE, {"code": "1"}).text
    call_command("reset_two_factor", "lee")
    assert who(sign_in().client) == "lee"


def by_admin(user, superuser):
    form = {"username": user.username, "date_joined_0": "2026-01-01", "date_joined_1": "09:00"}
    page = f"/admin/auth/user/{user.pk}/change/"
    for formset in superuser.browser.get(page).context["inline_admin_formsets"]:
        prefix = formset.formset.prefix
        form |= {f"{prefix}-TOTAL_FORMS": 0, f"{prefix}-INITIAL_FORMS": 0}
    assert superuser.browser.post(page, form).status_code == 302


def by_update(user, superuser):
    User.objects.filter(pk=user.pk).update(is_active=False)


@pytest.mark.parametrize("end", [by_admin, by_update])
def test_deactivation_ends_access_for_good(end, manager, writer, superuser, invite):
    browser, bystander = manager.browser, writer.browser
    invite()
    end(manager.user, superuser)
    for is_active in (False, True):
        User.objects.filter(pk=manager.user.pk).update(is_active=is_active)
        assert manager.agent.refusal("workspace.list")[0] == 401
        assert Invitation.objects.get().state == "revoked"
    assert browser.get("/").status_code == 302
    assert (bystander.get("/").status_code, writer.api("workspace.list")["user"]) == (200, "writer")


def test_a_changed_password_keeps_a_session_that_deactivation_still_ends(lee):
    browser = sign_in().client
    form = {"oldpassword": PASSWORD, "password1": "another phrase", "password2": "another phrase"}
    assert "Change password" in browser.post("/accounts/password/change/", form, follow=True).text
    User.objects.filter(pk=lee.pk).update(is_active=False)
    assert "deactivated" in sign_in("another phrase", follow=True).text
    User.objects.update(is_active=True)
    assert browser.get("/").status_code == 302


def test_a_new_password_ends_the_lockout(lee, who):
    for attempt in range(5):
        sign_in("wrong", REMOTE_ADDR=f"127.0.0.{attempt + 2}")
    assert who(sign_in().client) is None
    lee.set_password("another long phrase")
    lee.save()
    assert who(sign_in("another long phrase").client) == "lee"


def test_someone_at_the_code_page_can_sign_in_once_it_is_turned_off(second_factor, who):
    browser = sign_in().client
    call_command("reset_two_factor", "lee")
    assert browser.get(CODE, follow=True).request["PATH_INFO"] == "/accounts/login/"
    browser.post("/accounts/login/", {"login": "lee", "password": PASSWORD})
    assert who(browser) == "lee"
