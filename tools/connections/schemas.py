import re
import shlex
from datetime import datetime
from itertools import zip_longest
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from brains.core.schemas import Environment, Input, Key, Output, Slug, StrictModel, WriteInput
from recollect_client._shared.redaction.scrubbing import redact
from recollect_client._shared.upstream.model import SHORTEST_SECRET
from tools.models import VAULT_PATH, Auth, Tool, ToolRight
from tools.readable import readable_json

CONFIGURATION_CHARACTERS = 64_000
_HOLDS_SECRET = "It seems to hold a secret, which members could read. Give that as a credential"


def _as_url(url: str) -> str:
    parts = urlsplit(url)
    is_plain = url.isascii() and url.isprintable() and " " not in url
    if not (is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
        raise ValueError("Give an address such as https://tools.example/mcp")
    if "@" in parts.netloc or redact(url) != url:
        raise ValueError(_HOLDS_SECRET)
    return url


def _as_words(command: str | list[str]) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else command
    if not (words and words[0]) or len(line := shlex.join(words)) > 4000:
        raise ValueError("Give a program with its arguments, in at most 4,000 characters")
    if redact(line) != line:
        raise ValueError(f"{_HOLDS_SECRET}, on the runner")
    return words


def is_sendable(secret: str) -> bool:
    return SHORTEST_SECRET <= len(secret) <= 8000 and secret.isascii() and secret.isprintable()


def _as_secret(secret: SecretStr) -> SecretStr:
    if not is_sendable(text := secret.get_secret_value().strip()):
        raise ValueError(f"A secret is one line of {SHORTEST_SECRET} to 8,000 ASCII characters")
    return SecretStr(text)


def _as_header_value(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("A header's value is one line of ASCII")
    return SecretStr(text)


def is_protocol_header(name: str) -> bool:
    return name.lower().startswith(("host", "content-", "accept", "mcp-", "transfer-"))


def _as_header_name(name: str) -> str:
    if is_protocol_header(name):
        raise ValueError("That header is the protocol's own. Name the one for credentials")
    return name


def _as_runner_options(words: list[str]) -> list[str]:
    """Refuse all but variables, since people copy these options into their shell."""
    flags, values = words[::2], words[1::2]
    forms = {"--env": r"[A-Za-z_][\w-]*=.*", "--secret": r"[A-Za-z_][\w-]*=env:\w+"}
    for flag, value in zip_longest(flags, values, fillvalue=""):
        if not (flag in forms and re.fullmatch(forms[flag], value)):
            raise ValueError("Give pairs of --env NAME=VALUE, or of --secret NAME=env:VARIABLE")
        if flag == "--env" and redact(value) != value:
            raise ValueError(f"{_HOLDS_SECRET}, on the runner")
    return words


Url = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(_as_url)
]
_Word = Annotated[str, StringConstraints(max_length=4000)]
Command = Annotated[
    _Word | Annotated[list[_Word], Field(max_length=2000)], AfterValidator(_as_words)
]
ToolNames = Annotated[
    list[Annotated[str, StringConstraints(max_length=200)]], Field(max_length=1000)
]
Secret = Annotated[SecretStr, Field(max_length=10_000), AfterValidator(_as_secret)]
_PlainHeader = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9-]{1,100}$")]
_OtherPlace = Annotated[str, StringConstraints(pattern=r"^\??[A-Za-z0-9_-]{1,99}$")]
_HeaderName = Annotated[
    str,
    StringConstraints(max_length=100, pattern=r"^[A-Za-z0-9_-]+$"),
    AfterValidator(_as_header_name),
]
_HeaderValue = Annotated[SecretStr, Field(max_length=8000), AfterValidator(_as_header_value)]
_RunnerOptions = Annotated[list[_Word], Field(max_length=200), AfterValidator(_as_runner_options)]


class KeyHeader(StrictModel):
    header: Annotated[_PlainHeader | _OtherPlace, AfterValidator(_as_header_name)] = Field(
        "Authorization", description="Or ?NAME, for a parameter of the address."
    )
    scheme: str | None = Field(
        None, pattern=r"^[A-Za-z0-9-]{0,40}$", description="Default: Bearer, for Authorization."
    )


class Credential(KeyHeader):
    secret: Secret | None = Field(None, description="Stored encrypted, and never shown.")
    vault_path: str | None = Field(None, max_length=500, pattern=VAULT_PATH)
    vault_key: str = Field("token", min_length=1, max_length=100)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.secret is None) == (self.vault_path is None):
            raise ValueError("Give either secret or vault_path")
        return self


class OAuthSettings(StrictModel):
    client_id: str = Field(
        "", max_length=500, pattern=r"^[!-~]*$", description="Default: it registers itself."
    )
    client_secret: Secret | None = Field(None, description="Left out, it stays with its client_id.")
    vault_path: str | None = Field(
        None, max_length=500, pattern=VAULT_PATH, description="Of the client secret."
    )
    vault_key: str = Field("token", min_length=1, max_length=100)
    scopes: str = Field(
        "",
        max_length=2000,
        pattern=r"^[ !#-\[\]-~]*$",
        description="With spaces between them. Default: those that the server suggests.",
    )
    private_host: str = Field(
        "",
        max_length=253,
        pattern=r"^[a-z0-9.:-]*$",
        description="A private host that the server may name for OAuth. For superusers.",
    )

    @model_validator(mode="after")
    def _has_at_most_one_secret(self) -> Self:
        if self.client_secret and self.vault_path:
            raise ValueError("Give either client_secret or vault_path")
        if (self.client_secret or self.vault_path) and not self.client_id:
            raise ValueError("Give the client id with its secret")
        return self


class ConnectionInput(WriteInput):
    name: Slug


class UpdateConnectionInput(ConnectionInput):
    """What is left out stays as it is. A new address drops secrets, accounts and approvals."""

    url: Url | None = Field(None, description="Of a Streamable HTTP or SSE server.")
    command: Command | None = Field(None, description="Of a stdio server. No shell runs it.")
    runs_on: Slug | None = Field(
        None, description="service (default for a url), device (for a command), or a runner's name."
    )
    credential: Credential | None = Field(None, description="Only on the service. Null removes it.")
    auth: Auth | None = Field(None, description="Default: credential, or oauth if the server asks.")
    oauth: OAuthSettings | None = None
    key_header: KeyHeader | None = Field(None, description="How users' own keys are sent.")
    headers: dict[_HeaderName, _HeaderValue] | None = Field(
        None, max_length=20, description="Sent with every request. Stored encrypted."
    )
    runner_options: _RunnerOptions | None = Field(
        None, description="Suggested to those who run `recollect runner allow` for it."
    )
    timeout_seconds: int | None = Field(None, ge=1, le=3600)
    calls_per_minute: int | None = Field(None, ge=1, le=6000, description="For each user.")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.url and self.command:
            raise ValueError("Give either url or command")
        return self


class CreateConnectionInput(UpdateConnectionInput):
    """The group is made if it is missing."""

    group: Slug | None = Field(None, description="Default: the connection's name.")
    environment: Environment | None = Field(None, description="Limits the group to it.")


class WithholdInput(ConnectionInput):
    tools: ToolNames | None = Field(None, description="Default: all.")


class ApproveInput(WithholdInput):
    """A withheld tool is approved only by name, unless all are withheld."""

    digests: dict[Key, Key] = Field(
        {}, max_length=1000, description="Refuse a tool that is no longer as you saw it."
    )
    approval: Tool.Approval | None = Field(None, description="Who must approve each call.")


class InspectConnectionInput(Input):
    name: Slug


class SetKeyInput(ConnectionInput):
    key: Secret = Field(description="Stored encrypted or in Vault, and never shown.")
    url: str | None = Field(
        None, max_length=2000, description="Refuse if the connection's address is no longer this."
    )


class UnlinkInput(ConnectionInput):
    user: Key | None = Field(None, description="Another user's name, which needs Manage.")


class ImportServersInput(WriteInput):
    text: SecretStr = Field(
        max_length=CONFIGURATION_CHARACTERS, description="A .mcp.json, or a file of its kind."
    )
    preview: bool = Field(False, description="Only show what would be added.")
    only: Annotated[list[Key], Field(max_length=100)] | None = Field(
        None, description="Names, as the preview shows them. Default: all."
    )
    variables: dict[Key, Annotated[SecretStr, Field(max_length=8000)]] = Field(
        {}, max_length=100, description="Values for its ${NAME} placeholders."
    )
    group: Slug | None = Field(None, description="Default: one for each connection.")


class ImportedServer(Output):
    name: str
    status: Literal["ready", "added", "skipped"]
    url: str | None = None
    command: list[str] | None = None
    auth: Auth | None = None
    notes: list[str] = []
    variables: list[str] = Field([], description="Its placeholders that have no value.")
    tools: list[str] = []
    problem: str | None = None


class ImportServersOutput(Output):
    items: list[ImportedServer]


class AccountOutput(Output):
    name: str
    linked: bool
    problem: str | None = Field(None, description="Why the server could not be reached with it.")


class ToolsOutput(Output):
    name: str
    tools: list[str]
    problem: str | None = None
    warnings: list[str] = []
    checked: bool = Field(False, description="Whether the server has just listed these tools.")
    account_url: str | None = Field(None, description="Where to link the account that it lacks.")


class ToolOutput(Output, validate_by_name=True):
    name: str
    status: Tool.Status
    approval: Tool.Approval
    read_only: bool = Field(validation_alias="is_read_only")
    definition: dict[str, Any]
    digest: str
    diff: str = Field(description="From the approved definition, if it has changed.")

    @property
    def readable(self) -> str:
        return readable_json(self.definition)


class ConnectionOutput(Output):
    name: str
    group: str
    environment: str | None
    runs_on: str
    auth: Auth
    account: Literal["linked", "lapsed", "missing"] | None = Field(
        description="The one that your calls go through. Null if it needs none."
    )
    health: Literal["ok", "failing", "offline", "unchecked"]
    checked_at: datetime | None
    approved: int
    waiting: int = Field(description="Tools that are new or have changed.")
    changed: int = Field(description="Tools that have changed since they were approved.")
    rights: list[ToolRight] = Field(description="Your own, on its group.")


class ConnectionsOutput(Output):
    items: list[ConnectionOutput]


class OAuthOutput(Output):
    issuer: str | None
    redirect_uri: str | None
    client_id: str | None = Field(description="Null if the connection registers itself.")
    scopes: str | None
    private_host: str | None


class LinkedAccount(Output):
    user: str
    state: Literal["linked", "lapsed"]
    in_vault: bool
    linked_at: datetime


class ConnectionDetailOutput(ConnectionOutput):
    url: str | None
    command: list[str] | None
    runner_options: list[str]
    credential: str | None = Field(description="Where it is kept.")
    header: str | None
    scheme: str | None
    has_headers: bool
    oauth: OAuthOutput | None
    accounts: list[LinkedAccount] = Field(description="Your own, or with Manage everyone's.")
    problem: str | None
    timeout_seconds: int
    calls_per_minute: int
    tools: list[ToolOutput]
