from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.contrib.auth.models import User
from django.test import Client

from tests.support.oauth import OAuthClient, answer_in


def test_an_mcp_client_signs_in_through_the_provider_and_a_second_factor(arrive, manager, settings):
    arrive("ana")
    ana = User.objects.get(username="ana")
    manager.api("member.grant", user="ana", role="reader")
    TOTP.activate(ana, generate_totp_secret())
    code = RecoveryCodes.activate(ana).get_unused_codes()[0]
    settings.SSO_ONLY = True
    editor, browser = OAuthClient(), Client()

    to_sign_in = browser.get(editor.link())
    asking = arrive("ana", browser=browser, form=answer_in(to_sign_in))
    assert browser.get(editor.link())["Location"].startswith("/accounts/login/")
    back = browser.post(asking["Location"], {"code": code})

    assert back["Location"] == editor.link()
    assert editor.sign_in(browser).api.claims() == []
