"""Read the servers in an agent host's configuration, and take their secrets apart from them.

The forms of Claude Code, Claude Desktop, VS Code, Cursor and OpenCode are read alike. No message
quotes a value from the file, since any of them may be a secret.
"""

import base64
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import json5
from anyascii import anyascii
from django.utils.text import slugify
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from brains.core.errors import Invalid, TooLarge
from recollect_client._shared.redaction.scrubbing import may_be_secret, redact
from recollect_client._shared.redaction.values import is_random
from tools.connections.schemas import is_protocol_header
from tools.models import Auth

MOST_SERVERS = 50
# `${NAME}`, `${NAME:-default}`, editors' `${env:NAME}` and `${input:name}`, and `{env:NAME}`.
_PLACEHOLDER = re.compile(
    r"(?:\$\{(?:(?:env|input):(?!-))?|\{env:)([\w.-]{1,100})(?::-([^{}]{0,2000}))?\}"
)
_WITH_SCHEME = re.compile(r"(?i)(?:(bearer|basic|token|apikey) +)?(.*)", re.DOTALL)
# A switch or log level, a number, a word, a cloud region, a path or an address.
_PLAIN_VALUE = re.compile(
    r"(?i:true|false|debug|info|warn|warning|error)|\d{1,5}|[a-z]{1,12}|[a-z]{2}-[a-z]{4,9}-\d"
    r"|[~.]?/[\w./ -]*|https?://[\w.:/-]+"
)
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ASSIGNED = re.compile(r"""([\w-]{1,100})["']?(?:=|: |:(?=["']))\s*(\S)""")
# These keys order or find data, and these tokens are a model's.
_ORDINARY_NAME = re.compile(
    r"(?i)(?:sort|order|group|partition|foreign|cache|idempotency)[-_]?keys?"
    r"|[\w-]*(?:max|input|output|context)[-_]?tokens"
)
# As when it is copied from a README.
_FENCE = re.compile(r"^```\w*", re.MULTILINE)
_PROXY = re.compile(r"mcp-remote(@[\w.-]+)?")
_NOT_CARRIED_OVER = {
    "envFile": "Its envFile is not read. Give those to its runner.",
    "cwd": "Its cwd is not kept, so its command needs whole paths.",
    "headersHelper": "Its headersHelper is not run. Give the connection a credential instead.",
}


class _Client(BaseModel):
    client_id: str = Field("", validation_alias=AliasChoices("clientId", "CLIENT_ID"))
    client_secret: str = Field("", validation_alias=AliasChoices("clientSecret", "CLIENT_SECRET"))
    scopes: list[str] | str = []


class _Entry(BaseModel):
    """One server, as the hosts write it."""

    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str | int] = {}
    oauth: _Client | Literal[False] = Field(False, validation_alias=AliasChoices("oauth", "auth"))
    command: str | list[str] = ""
    args: list[str | int] = []
    env: dict[str, str | bool | int | float | None] = Field(
        {}, validation_alias=AliasChoices("env", "environment")
    )
    enabled: bool = True
    disabled: bool = False

    @property
    def words(self) -> list[str]:
        """The program and its arguments."""
        if isinstance(self.command, list):
            return self.command
        # Cursor also takes a whole command line as the command.
        is_line = not (self.args or self.command.startswith(("/", "~")) or "\\" in self.command)
        return shlex.split(self.command) if is_line else [self.command, *map(str, self.args)]


@dataclass
class Server:
    name: str
    # Those of `connection.create`.
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    notes: list[str] = field(default_factory=list)
    # The placeholders that have no value.
    variables: list[str] = field(default_factory=list)
    # Why it cannot become a connection.
    problem: str = ""


class _Unusable(Exception):
    pass


def read_servers(text: str, values: Mapping[str, str]) -> list[Server]:
    """Return each server of a configuration. `values` fill its placeholders."""
    servers = []
    for label, entry in _entries(text).items():
        server = Server(
            label if re.fullmatch(r"[A-Za-z0-9][\w-]*", label, re.ASCII) else _slug(label)
        )
        try:
            _Reader(server, values).read(entry)
        except _Unusable as error:
            server.problem = str(error)
        servers.append(server)
    return servers


def _slug(label: str) -> str:
    return slugify(re.sub(r"[./@]", "-", anyascii(label)))[:60] or "server"


def _entries(text: str) -> dict[str, Any]:
    try:
        found = json5.loads(_FENCE.sub("", text))
    except (ValueError, RecursionError) as error:
        place = re.match(r"<string>:(\d+) .* column (\d+)", str(error), re.DOTALL)
        where = f" See line {place[1]}, column {place[2]}." if place else ""
        raise Invalid(f"That is not JSON.{where} Give the whole file.") from None
    # VS Code's settings hold them under `mcp`, and a plugin's file has no key around them.
    for key in ("mcp", "mcpServers", "servers", "mcp.servers"):
        if isinstance(found, dict) and isinstance(inner := found.get(key), dict):
            found = found if _is_entry(inner) else inner
    if not (isinstance(found, dict) and any(map(_is_entry, found.values()))):
        raise Invalid("It names no server. Give a file with `mcpServers` or `servers`.")
    if len(found) > MOST_SERVERS:
        raise TooLarge(f"It names more than {MOST_SERVERS} servers. Import them in parts.")
    return found


def _is_entry(value: object) -> bool:
    keys = ("url", "serverUrl", "httpUrl", "command")
    return isinstance(value, dict) and any(isinstance(value.get(key), str | list) for key in keys)


class _Reader:
    """Fills in one `Server`."""

    def __init__(self, server: Server, values: Mapping[str, str]) -> None:
        self._server, self._values = server, dict(values)

    def read(self, given: object) -> None:
        settings = given if isinstance(given, dict) else {}
        try:
            entry = _Entry.model_validate({k: v for k, v in settings.items() if v is not None})
        except ValidationError as error:
            place = next(iter(error.errors()[0]["loc"]), "entry")
            raise _Unusable(f"Its `{place}` is not of the kind that hosts expect.") from None
        if entry.disabled or not entry.enabled:
            raise _Unusable("It is disabled in the file.")
        try:
            self._unwrap_proxy(entry)
            if entry.url:
                self._read_remote(entry)
            elif entry.command:
                self._read_command(entry)
            else:
                raise _Unusable("It has neither a url nor a command.")
        except ValueError:
            raise _Unusable("Its address or command cannot be read. Check it.") from None
        self._server.notes += [note for key, note in _NOT_CARRIED_OVER.items() if settings.get(key)]

    def _unwrap_proxy(self, entry: _Entry) -> None:
        """Read `mcp-remote URL --header …`, which stands in for a url in Claude Desktop."""
        words = entry.words
        urls = [word for word in words if word.startswith(("https://", "http://"))]
        if entry.url or not (urls and any(map(_PROXY.fullmatch, words))):
            return
        entry.url = urls[0]
        for flag, header in pairwise(words):
            if flag == "--header":
                name, _, value = header.partition(":")
                entry.headers[name.strip()] = value.strip()
        set_there = {name: self._fill(str(value)) for name, value in entry.env.items() if value}
        self._values |= set_there
        self._server.notes.append("It is called directly, without mcp-remote.")

    def _read_remote(self, entry: _Entry) -> None:
        headers = {name: str(value).strip() for name, value in entry.headers.items()}
        if own := list(filter(is_protocol_header, headers)):
            headers = {name: value for name, value in headers.items() if name not in own}
            self._server.notes.append(f"Left out, as the protocol's own: {', '.join(own)}.")
        url, from_url = self._split_address(entry.url)
        secrets = from_url | {
            name: value for name, value in headers.items() if _holds_secret(name, value)
        }
        # Only headers can be sent beside the credential, so one from the address goes first.
        main = min(secrets, key=_rank_as_credential, default="")
        if entry.oauth and entry.oauth.client_id:
            if main.startswith("?") or main.lower() == "authorization":
                note = f"Its OAuth client is left out, since it signs in with {main.lstrip('?')}."
                self._server.notes.append(note)
            else:
                self._set_client(entry.oauth)
                main = ""
        if main:
            self._set_credential(main, secrets[main])
        others = {name: value for name, value in (headers | from_url).items() if name != main}
        if any(name.startswith("?") for name in others):
            raise _Unusable("Its address holds several secrets. Add it by hand, with headers.")
        self._server.arguments["url"] = url
        if others:
            self._server.arguments["headers"] = {n: self._require(v) for n, v in others.items()}
            self._server.notes.append(f"Also sent, and stored encrypted: {', '.join(others)}.")

    def _split_address(self, address: str) -> tuple[str, dict[str, str]]:
        """Return the address without its secrets, and those by where they are to be sent."""
        # A placeholder may stand for the whole address, query included.
        base, _, query = address.partition("?")
        parts, secrets, kept = urlsplit(self._require(base).strip()), {}, []
        query = query or parts.query
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            secrets["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        # A plus sign in a key is meant as one.
        for name, value in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True):
            if value and (_holds_secret(name, value) or _holds_secret(name, self._fill(value))):
                secrets[f"?{name}"] = value
            else:
                kept.append((name, self._require(value)))
        path_as_written = re.sub(r"^[^/]*//[^/]*", "", base)
        if _names_secret(path_as_written) or any(map(_is_key, parts.path.split("/"))):
            raise _Unusable(
                "Its path seems to hold a secret, which members could read. If it does not, add "
                "the server by hand."
            )
        host = parts.netloc.rpartition("@")[2]
        return parts._replace(netloc=host, query=urlencode(kept, safe=",:/+")).geturl(), secrets

    def _set_credential(self, place: str, written: str) -> None:
        parts = _WITH_SCHEME.fullmatch(self._fill(written))
        assert parts is not None
        header = {"header": place, "scheme": parts[1] or ""}
        if missing := self._note_missing(parts[2]):
            self._server.arguments |= {"auth": Auth.PERSONAL_KEY, "key_header": header}
            note = f"Without a value for {missing}, each user gives their own key."
        else:
            self._server.arguments["credential"] = header | {"secret": parts[2]}
            note = f"The secret in {place.lstrip('?')} becomes its credential, stored encrypted."
        self._server.notes.append(note)

    def _set_client(self, client: _Client) -> None:
        scopes = client.scopes if isinstance(client.scopes, str) else " ".join(client.scopes)
        self._server.arguments["auth"] = Auth.OAUTH
        self._server.arguments["oauth"] = {
            "client_id": self._require(client.client_id),
            "client_secret": self._require(client.client_secret) or None,
            "scopes": scopes,
        }
        self._server.notes.append("Its OAuth client must allow the redirect URI on its page.")

    def _read_command(self, entry: _Entry) -> None:
        variables = {
            name: _as_text(value) for name, value in entry.env.items() if value is not None
        }
        if [PurePath(word).stem for word in entry.words[-2:]] == ["recollect", "mcp"]:
            raise _Unusable("It is Recollect itself, which agents already reach.")
        words: list[str] = []
        for word in entry.words:
            # Docker passes a variable on from its own environment if it is only named.
            if words[-1:] in (["-e"], ["--env"]) and (passed := _VARIABLE.fullmatch(word)):
                word, variables[passed[1]] = passed[1], passed[2]
            words.append(word)
        has_secret_placeholder = any(map(_names_secret, words))
        if not has_secret_placeholder:
            words = [self._require(word) for word in words]
        if has_secret_placeholder or _has_secret_argument(words):
            raise _Unusable(
                "Its arguments seem to hold a secret, which members could read. Pass that in "
                "`env`, or add the server by hand."
            )
        self._server.arguments |= {"command": words, "runner_options": self._options(variables)}

    def _options(self, variables: dict[str, str]) -> list[str]:
        """Return the options that give a runner the variables, with no value that may be secret."""
        options, left_out = [], []
        for name, value in variables.items():
            if _PLAIN_VALUE.fullmatch(value) and not _holds_secret(name, value):
                options += ["--env", f"{name}={value}"]
            else:
                options += ["--secret", f"{name}=env:{name}"]
                left_out.append(name)
        if left_out:
            self._server.notes.append(
                f"Kept on each runner, and not here: {', '.join(left_out)}. Its page shows the "
                "command that takes them from this file."
            )
        return options

    def _fill(self, text: str) -> str:
        def value_of(placeholder: re.Match[str]) -> str:
            default = placeholder[0] if placeholder[2] is None else placeholder[2]
            return self._values.get(placeholder[1], default)

        return _PLACEHOLDER.sub(value_of, text)

    def _note_missing(self, filled: str) -> str:
        """Record the placeholders that are left in a text, and return their names."""
        names = [found[1] for found in _PLACEHOLDER.finditer(filled)]
        self._server.variables += [name for name in names if name not in self._server.variables]
        return " and ".join(names)

    def _require(self, text: str) -> str:
        """Fill in a text that the server cannot do without, and note it if a value is missing."""
        filled = self._fill(text)
        if self._note_missing(filled):
            self._server.problem = f"It needs a value for {' and '.join(self._server.variables)}."
        return filled


def _rank_as_credential(place: str) -> tuple[bool, bool]:
    return not place.startswith("?"), place.lower() != "authorization"


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_key(word: str) -> bool:
    return bool(_UUID.fullmatch(word)) or is_random(word)


def _names_secret(text: str) -> bool:
    """Say whether a placeholder in the text has the name of a secret."""
    names = (found[1] for found in _PLACEHOLDER.finditer(text))
    # The shell's PWD is a folder, and no password.
    return any(name != "PWD" and _is_secret_setting(name) for name in names)


def _holds_secret(name: str, value: str) -> bool:
    literal = _PLACEHOLDER.sub(lambda found: found[2] or "", value)
    return _names_secret(value) or _is_secret_setting(name, literal)


def _is_secret_setting(name: str, value: str = "") -> bool:
    return may_be_secret("" if _ORDINARY_NAME.fullmatch(name) else name, value)


def _has_secret_argument(words: list[str]) -> bool:
    line = shlex.join(words)
    # Paths, packages and images have random parts too, such as digests.
    if redact(line) != line or any(_is_key(word) for word in words if not re.search("[/@]", word)):
        return True
    flagged = [pair for pair in pairwise(words) if re.fullmatch(r"--(?!no-)[\w-]+", pair[0])]
    # `name=value`, a header, or a member of JSON.
    assigned = [pair for word in words for pair in _ASSIGNED.findall(word)]
    return any(
        _is_secret_setting(name.lstrip("-"))
        for name, value in (*flagged, *assigned)
        if value and not value.startswith(("-", "/"))
    )
