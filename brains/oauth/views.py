"""The consent page and the endpoints that clients call, each in front of allauth's view."""

import json
import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from allauth.idp.oidc.models import Client
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.template.response import TemplateResponse
from django.utils.module_loading import import_string
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_POST
from rest_framework.throttling import SimpleRateThrottle

from brains.access import actor_for_user
from brains.core.errors import Throttled
from brains.core.portal import View, signed_in
from brains.oauth import addresses, clients, services
from brains.oauth.errors import OAuthError

_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
_SECRET_FIELDS = {"authorization_code": "code", "refresh_token": "refresh_token"}


class RegistrationThrottle(SimpleRateThrottle):
    """Counts by address in the database's cache, so the limit holds across web servers.

    allauth's own limit would apply only after it has hashed a new client secret, which is slow.
    """

    rate = "20/min"

    def get_cache_key(self, request: Any, view: Any) -> str:
        return f"oauth_register_{self.get_ident(request)}"

    def check(self, request: Any) -> None:
        if not self.allow_request(request, view=None):  # type: ignore[arg-type]
            message = "Too many clients have registered from this address."
            raise Throttled(message, retry_after=int(self.wait() or 0) + 1)


def client_endpoint(view: Callable[[HttpRequest], HttpResponse]) -> View:
    """Decorate a view that a client posts to without a session, and give errors OAuth's shape."""

    @csrf_exempt
    @login_not_required
    @never_cache
    @require_POST
    @wraps(view)
    def answer(request: HttpRequest) -> HttpResponse:
        try:
            return view(request)
        except OAuthError as error:
            body = {"error": error.code, "error_description": error.message}
            return JsonResponse(body, status=error.status)
        except Throttled as error:
            body = {"error": "temporarily_unavailable", "error_description": error.message}
            return JsonResponse(body, status=429, headers={"Retry-After": str(error.retry_after)})

    return answer


@client_endpoint
def register(request: HttpRequest) -> HttpResponse:
    RegistrationThrottle().check(request)
    clients.check_registration(request.body)
    return _ask_allauth("client_registration", request)


@never_cache
@require_http_methods(["GET", "POST"])
def authorize(request: HttpRequest) -> HttpResponse:
    """Ask for the user's consent. The form posts back to this address, query included."""
    client = _check_authorization(request.GET)
    slug = addresses.slug_in(request.GET.getlist("resource"))
    if request.method == "POST":
        return _decide(request, client, slug)
    response = _ask_allauth("authorization", request)
    if isinstance(response, TemplateResponse):
        redirect = request.GET["redirect_uri"]
        response.context_data = (response.context_data or {}) | {
            "asker": actor_for_user(signed_in(request), slug) if slug else None,
            "receiver": addresses.describe_redirect(redirect),
            "redirect": redirect.partition("?")[0],
        }
    elif fault := _answer_in(response).get("error"):
        # Anyone can register an address, so the browser goes there only once its user has chosen.
        message = f"Its request was refused as {fault}. It may ask only for a code, for this Brain."
        raise OAuthError(fault, message)
    elif response.status_code == 200:  # allauth's error page.
        response.status_code = 400
    return response


@transaction.atomic
def _decide(request: HttpRequest, client: Client, slug: str | None) -> HttpResponse:
    form = request.POST
    if not (form.get("request") and form.get("scopes")):
        raise OAuthError("invalid_request", "The form is incomplete. Start again in the client.")
    response = _ask_allauth("authorization", request)
    answer = _answer_in(response)
    if "code" in answer and "error" not in answer:
        services.grant_access(
            actor_for_user(signed_in(request), slug or form.get("brain", "")),
            client,
            answer["code"],
            read_only="read_only" in form,
            reaches_personal_brain="personal" in form,
        )
    return response


def _check_authorization(query: QueryDict) -> Client:
    """Return the client that asks, having checked what allauth would let pass."""
    _refuse_nul(query)
    client = clients.access_client(query.get("client_id", ""))
    addresses.check_redirect(query.get("redirect_uri", ""))
    # allauth requires PKCE only of clients that have no secret.
    has_challenge = _S256_CHALLENGE.fullmatch(query.get("code_challenge", ""))
    if not has_challenge or query.get("code_challenge_method") != "S256":
        raise OAuthError("invalid_request", "It must use PKCE with S256. Update the client.")
    if query.get("response_mode", "query") != "query":
        raise OAuthError("invalid_request", "It must ask for its answer in the address's query.")
    return client


@client_endpoint
def token(request: HttpRequest) -> HttpResponse:
    """Trade a code or a refresh token for an access token and the next refresh token."""
    form = request.POST
    _refuse_nul(form)
    if (field := _SECRET_FIELDS.get(form.get("grant_type", ""))) is None:
        message = "Send a form whose grant_type is authorization_code or refresh_token."
        raise OAuthError("unsupported_grant_type", message)
    if client_id := form.get("client_id"):
        clients.access_client(client_id)  # On this refusal, a client registers again.
    secret, slug = form.get(field, ""), addresses.slug_in(form.getlist("resource"))
    services.end_if_reused(secret)
    with transaction.atomic():
        credential = services.lock_credential(secret, slug)
        response = _ask_allauth("token", request)
        if response.status_code != 200:
            transaction.set_rollback(True)  # allauth may have deleted the refresh token by now.
            return response
        issued = json.loads(response.content)
        life = timedelta(seconds=issued["expires_in"])
        issued["access_token"] = services.redeem(credential, issued["refresh_token"], life)
    return JsonResponse(issued)


@client_endpoint
def revoke(request: HttpRequest) -> HttpResponse:
    """End a sign-in for whoever holds one of its tokens. RFC 7009 has no error for unknown ones."""
    if not (secret := request.POST.get("token")):
        raise OAuthError("invalid_request", "Send a form with the token to revoke.")
    services.sign_out(secret)
    return HttpResponse()


def _ask_allauth(view: str, request: HttpRequest) -> HttpResponse:
    # Imported late: oauthlib is slow to load, and every management command loads the URLs.
    response: HttpResponse = import_string(f"allauth.idp.oidc.views.{view}")(request)
    return response


def _answer_in(response: HttpResponse) -> dict[str, Any]:
    """Return the parameters with which a response sends the browser on, if it does."""
    target = urlsplit(response.get("Location", ""))
    return QueryDict(f"{target.query}&{target.fragment}").dict()


def _refuse_nul(parameters: QueryDict) -> None:
    if "%00" in parameters.urlencode():
        raise OAuthError("invalid_request", "A parameter holds a NUL character. Remove it.")
