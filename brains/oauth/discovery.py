"""How a client gets from a 401 to the sign-in page: RFC 9728's and RFC 8414's documents."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from brains.oauth import addresses, clients


def with_challenge(response: HttpResponse, request: HttpRequest, slug: str) -> HttpResponse:
    """Have a 401 from a Brain's MCP address say where to learn how to sign in."""
    if response.status_code == 401:
        metadata = _origin(request) + reverse("oauth_resource", args=[slug])
        response["WWW-Authenticate"] = f'Bearer resource_metadata="{metadata}"'
    return response


@login_not_required
@require_safe
def protected_resource(request: HttpRequest, slug: str) -> HttpResponse:
    """Describe an MCP address. Any slug gets an answer, so that it reveals no Brain."""
    document = {
        "resource": _origin(request) + reverse("mcp", args=[slug]),
        "resource_name": "Recollect",
        "authorization_servers": [settings.PUBLIC_URL],
        "scopes_supported": settings.IDP_OIDC_DEFAULT_SCOPES,
        "bearer_methods_supported": ["header"],
    }
    return JsonResponse(document)


@login_not_required
@require_safe
def authorization_server(request: HttpRequest) -> HttpResponse:
    issuer = settings.PUBLIC_URL
    document = {
        "issuer": issuer,
        "authorization_endpoint": issuer + reverse("oauth_authorize"),
        "token_endpoint": issuer + reverse("oauth_token"),
        "registration_endpoint": issuer + reverse("oauth_register"),
        "revocation_endpoint": issuer + reverse("oauth_revoke"),
        "scopes_supported": settings.IDP_OIDC_SCOPE_CHOICES,
        "response_types_supported": clients.RESPONSE_TYPES,
        "response_modes_supported": ["query"],
        "grant_types_supported": clients.GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": settings.IDP_OIDC_AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": settings.IDP_OIDC_AUTH_METHODS,
    }
    return JsonResponse(document)


def _origin(request: HttpRequest) -> str:
    """Return the server's address as the client knows it. A client refuses any other resource."""
    asked = f"{request.scheme}://{request.get_host()}"
    return asked if asked in addresses.own_origins() else settings.PUBLIC_URL


urlpatterns = [
    path("oauth-authorization-server", authorization_server),
    path(
        "oauth-protected-resource/api/brains/<slug:slug>/mcp/agent",
        protected_resource,
        name="oauth_resource",
    ),
]
