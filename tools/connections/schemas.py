import shlex
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from brains.core.schemas import Environment, Input, Key, Output, Slug, StrictModel, WriteInput
from recollect_client._shared.redaction.scrubbing import redact
from recollect_client._shared.upstream.model import SHORTEST_SECRET
from tools.models import VAULT_PATH, Tool, ToolRight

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


class Credential(StrictModel):
    secret: SecretStr | None = Field(
        None, max_length=10_000, description="Stored encrypted, and never shown."
    )
    vault_path: str | None = Field(None, max_length=500, pattern=VAULT_PATH)
    vault_key: str = Field("token", min_length=1, max_length=100)
    header: str = Field("Authorization", pattern=r"^[A-Za-z0-9-]{1,100}$")
    scheme: str | None = Field(
        None, pattern=r"^[A-Za-z0-9-]{0,40}$", description="Default: Bearer, for Authorization."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.secret is None) == (self.vault_path is None):
            raise ValueError("Give either secret or vault_path")
        if self.secret is not None and not is_sendable(self.secret.get_secret_value().strip()):
            raise ValueError(f"A secret is one line of {SHORTEST_SECRET} to 8,000 ASCII characters")
        if self.header.lower().startswith(("host", "content-", "accept", "mcp-", "transfer-")):
            raise ValueError("That header is the protocol's own. Name the one for credentials")
        return self


def is_sendable(secret: str) -> bool:
    return SHORTEST_SECRET <= len(secret) <= 8000 and secret.isascii() and secret.isprintable()


class ConnectionInput(WriteInput):
    name: Slug


class UpdateConnectionInput(ConnectionInput):
    """What is left out stays as it is. A new address drops the credential and the approvals."""

    url: Url | None = Field(None, description="Of a Streamable HTTP server.")
    command: Command | None = Field(None, description="Of a stdio server. No shell runs it.")
    runs_on: Slug | None = Field(
        None, description="service (default for a url), device (for a command), or a runner's name."
    )
    credential: Credential | None = Field(None, description="Only on the service. Null removes it.")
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
    digests: dict[Key, Key] = Field(
        {}, max_length=1000, description="Refuse a tool that is no longer as you saw it."
    )
    approval: Tool.Approval | None = Field(None, description="Who must approve each call.")


class InspectConnectionInput(Input):
    name: Slug


class ToolsOutput(Output):
    name: str
    tools: list[str]
    problem: str | None = None
    warnings: list[str] = []


class ToolOutput(Output, validate_by_name=True):
    name: str
    status: Tool.Status
    approval: Tool.Approval
    read_only: bool = Field(validation_alias="is_read_only")
    definition: dict[str, Any]
    digest: str
    diff: str = Field(description="From the approved definition, if it has changed.")


class ConnectionOutput(Output):
    name: str
    group: str
    environment: str | None
    runs_on: str
    health: Literal["ok", "failing", "offline", "unchecked"]
    checked_at: datetime | None
    approved: int
    waiting: int = Field(description="Tools that are new or have changed.")
    rights: list[ToolRight] = Field(description="Your own, on its group.")


class ConnectionsOutput(Output):
    items: list[ConnectionOutput]


class ConnectionDetailOutput(ConnectionOutput):
    url: str | None
    command: list[str] | None
    credential: str | None = Field(description="Where it is kept.")
    header: str | None
    scheme: str | None
    problem: str | None
    timeout_seconds: int
    calls_per_minute: int
    tools: list[ToolOutput]
