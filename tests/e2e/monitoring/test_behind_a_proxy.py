import re
from urllib.parse import urlencode

import pytest

from tests.support.web import fetch

SIGN_IN = "/accounts/login/"


def proxied(client="203.0.113.1", **more):
    forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-For": client}
    return {"Host": "brain.example", "Origin": "https://brain.example", **forwarded, **more}


def sign_in(server, client, username, password):
    form = fetch(server, SIGN_IN, headers=proxied(client))
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
    headers = {
        "Cookie": form.headers["Set-Cookie"].partition(";")[0],
        "Content-Type": "application/x-www-form-urlencoded",
    }
    body = urlencode({"csrfmiddlewaretoken": token, "login": username, "password": password})
    return fetch(server, SIGN_IN, body, proxied(client, **headers))


def test_the_deployment_check_is_clean_with_https_only(watched):
    check = ("manage", "check", "--deploy", "--fail-level", "WARNING")
    assert "no issues" in watched.run(*check).stdout
    assert (
        "security.W004" in watched.run(*check, RECOLLECT_PUBLIC_URL="http://brain.example").stderr
    )


def test_signing_in_sets_hsts_and_secure_cookies(watched):
    response = sign_in(watched, "203.0.113.1", watched.owner_username, watched.owner_password)
    assert (response.status, response.headers["Location"]) == (302, "/")
    assert response.headers["Strict-Transport-Security"] == "max-age=31536000"
    cookies = response.headers.get_all("Set-Cookie")
    assert any("recollect_session" in cookie for cookie in cookies)
    assert all("Secure" in cookie for cookie in cookies)


def test_plain_http_leads_to_the_public_address(watched):
    response = fetch(watched, SIGN_IN)
    assert response.status == 301
    assert response.headers["Location"] == f"https://brain.example{SIGN_IN}"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost", 200), ("10.1.2.3:8787", 200), ("[fd00::1]", 200), ("other.example", 400)],
)
def test_a_probe_may_ask_a_machine_by_its_address(watched, host, status):
    assert fetch(watched, "/healthz", headers={"Host": host}).status == status


def test_a_proxy_that_is_not_trusted_is_told_so(watched):
    response = fetch(watched, SIGN_IN, headers=proxied(), source="127.0.0.2")
    assert response.status == 400
    assert "127.0.0.2" in response.text
    assert "RECOLLECT_TRUSTED_PROXIES" in response.text


def test_the_pairing_limit_goes_by_the_address_that_a_trusted_proxy_names(watched):
    def start(client, **source):
        body = {"device_name": "laptop", "kind": "agent"}
        return fetch(watched, "/api/pairing/start", body, proxied(client), **source).status

    assert any(start("203.0.113.7") == 429 for _ in range(200))
    assert start("203.0.113.8") == 200
    assert start("203.0.113.8, 203.0.113.7") == 429  # The first part is the caller's own claim.
    assert start("203.0.113.7", source="127.0.0.2") == 200


def test_failed_sign_ins_lock_out_one_address_and_not_the_team(watched):
    def is_locked_out(client, username):
        response = sign_in(watched, client, username, "wrong")
        return response.status == 429 or "Too many" in response.text

    assert any(is_locked_out("203.0.113.20", f"guess{number}") for number in range(40))
    assert not is_locked_out("203.0.113.21", "teammate")
