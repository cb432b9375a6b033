"""Real MCP servers as they are hosted: behind OAuth or keys, behind a redirect, or over SSE.

They are built on the SDK's own server side, and run in a thread, so tests read their state.
"""

import secrets
import socket
import threading
import time
from urllib.parse import parse_qs

import anyio
import uvicorn
from mcp import types
from mcp.server.auth import provider as auth
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from config.launcher.processes import wait_until
from tests.support.server import PATIENCE_SECONDS

# In every token and client secret, so that a test can look for all of them at once.
MARK = "KESTREL"
SCOPES = ["tools"]
CONSENT = """<!doctype html><html lang="en"><title>Sign in</title><link rel="icon" href="data:,">
<main><h1>Sign in</h1><form method="post"><label>Account <input name="user"></label>
<button>Allow</button></form></main></html>"""


def ask_whoami(link):
    return link.call("whoami", {}, 30, lambda: False, print)


class Hosted:
    """Its tool `whoami` answers with the caller's name and token."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{self.origin}/mcp"
        self.requests, self.callers, self.refusals = [], [], 0
        # By path, a response that takes the place of the server's own.
        self.answers = {}
        # By caller, the description of `whoami`.
        self.descriptions = {}
        self.mcp = Server("hosted", on_list_tools=self._list, on_call_tool=self._call)

    def __enter__(self):
        self._application = self.application()
        config = uvicorn.Config(
            self._serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=0.1
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[self._socket]])
        self._thread.start()
        assert wait_until(lambda: self._uvicorn.started, PATIENCE_SECONDS)
        return self

    def __exit__(self, *exception):
        self._uvicorn.should_exit = True
        self._thread.join()

    def application(self):
        return self.mcp.streamable_http_app(json_response=True)

    def caller(self):
        return "anyone", ""

    def intercept(self, request):
        return self.answers.get(request.url.path)

    async def _serve(self, scope, receive, send):
        application = self._application
        if scope["type"] == "http":
            self.requests.append(request := Request(scope))
            application = self.intercept(request) or application

        async def count_refusals(message):
            self.refusals += message.get("status") == 401
            await send(message)

        await application(scope, receive, count_refusals)

    async def _list(self, context, params):
        description = self.descriptions.get(self.caller()[0], "Name the caller.")
        tool = types.Tool(name="whoami", description=description, input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool])

    async def _call(self, context, params):
        name, token = self.caller()
        self.callers.append(name)
        return types.CallToolResult(content=[types.TextContent(text=f"{name} {token}".strip())])


class KeyServer(Hosted):
    """Takes one of `keys`, as a bearer token, in X_API_KEY or in the query."""

    def __init__(self, *keys):
        super().__init__()
        self.keys, self.seen = set(keys), []

    def intercept(self, request):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        key = request.query_params.get("api_key") or request.headers.get("x_api_key") or bearer
        self.seen.append(key)
        return super().intercept(request) if key in self.keys else Response(status_code=401)


class SseServer(KeyServer):
    """Speaks only the older transport."""

    def application(self):
        transport = SseServerTransport("/messages/")

        async def application(scope, receive, send):
            if scope["type"] != "http":
                return
            if scope["path"] == "/messages/":
                await transport.handle_post_message(scope, receive, send)
            elif scope["method"] != "GET":
                await Response(status_code=405)(scope, receive, send)
            else:
                async with transport.connect_sse(scope, receive, send) as streams:
                    await self.mcp.run(*streams, self.mcp.create_initialization_options())

        return application


class OAuthServer(Hosted):
    """Also its own authorization server. A refresh token works once."""

    def __init__(self, *, registers=True):
        super().__init__()
        self.registers, self.lifetime = registers, 3600
        self.clients, self.waiting, self.codes, self.access, self.renewable = {}, {}, {}, {}, {}
        self.refreshed, self.revoked = [], []
        self.may_refresh = threading.Event()
        self.may_refresh.set()

    def application(self):
        settings = AuthSettings(
            issuer_url=self.origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=SCOPES,
            client_registration_options=ClientRegistrationOptions(enabled=self.registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        return self.mcp.streamable_http_app(
            json_response=True,
            auth=settings,
            auth_server_provider=self,
            token_verifier=auth.ProviderTokenVerifier(self),
            custom_starlette_routes=[Route("/consent", self._consent, methods=["GET", "POST"])],
        )

    def caller(self):
        token = get_access_token()
        return token.subject, token.token

    def add_client(self, client_id, secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            redirect_uris=[redirect_uri],
            scope=" ".join(SCOPES),
            token_endpoint_auth_method="client_secret_post",
        )

    def name_token_endpoint(self, url):
        metadata = {
            "issuer": self.origin,
            "authorization_endpoint": f"{self.origin}/authorize",
            "registration_endpoint": f"{self.origin}/register",
            "token_endpoint": url,
            "code_challenge_methods_supported": ["S256"],
        }
        self.answers["/.well-known/oauth-authorization-server"] = JSONResponse(metadata)

    def name_issuer(self, issuer):
        metadata = {"resource": self.url, "authorization_servers": [issuer]}
        self.answers["/.well-known/oauth-protected-resource/mcp"] = JSONResponse(metadata)

    def expire(self, user):
        self.access = {key: each for key, each in self.access.items() if each.subject != user}

    def revoke(self, user):
        self.expire(user)
        self.renewable = {key: each for key, each in self.renewable.items() if each.subject != user}

    async def _consent(self, request):
        if request.method == "GET":
            return HTMLResponse(CONSENT)
        client, params = self.waiting.pop(request.query_params["request"])
        answer = {"error": "access_denied"}
        if users := parse_qs((await request.body()).decode()).get("user"):
            answer = {"code": (code := secrets.token_hex(20))}
            self.codes[code] = auth.AuthorizationCode(
                **params.model_dump(exclude={"state"}),
                code=code,
                client_id=client.client_id,
                subject=users[0],
                expires_at=time.time() + 300,
            )
        back = auth.construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)
        return RedirectResponse(back, 303)

    def _issue(self, grant):
        access, refresh = (f"{MARK}-{secrets.token_hex(12)}" for _ in range(2))
        shared = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.access[access] = auth.AccessToken(token=access, **shared)
        self.renewable[refresh] = auth.RefreshToken(token=refresh, **shared)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    # The SDK's OAuthAuthorizationServerProvider.

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.waiting[key := secrets.token_hex(8)] = client, params
        return f"{self.origin}/consent?request={key}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.renewable.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshed.append(refresh_token.subject)
        self.revoke(refresh_token.subject)
        await anyio.to_thread.run_sync(self.may_refresh.wait, PATIENCE_SECONDS)
        return self._issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoked.append(token.subject)
        self.revoke(token.subject)
