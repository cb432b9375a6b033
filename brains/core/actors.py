"""Who is acting, through what, and with which rights."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from django.contrib.auth.models import User

from brains.core.errors import Forbidden
from brains.models import Brain, Role, TaskScope, Token


class Surface(StrEnum):
    REST = "rest"
    MCP = "mcp"
    PORTAL = "portal"  # Django admin too: both are a person in a browser.
    SERVER = "server"  # Jobs and management commands.


_PEOPLE = (Token.Kind.PERSONAL,)
_PEOPLE_AND_AGENTS = (*_PEOPLE, Token.Kind.AGENT)


class Right(Enum):
    """What an operation needs: a role, a kind of token, and whether a read-only one will do."""

    OWN_TOKEN = (Role.READER, tuple(Token.Kind), True)
    READ = (Role.READER, _PEOPLE_AND_AGENTS, True)
    USE_TOOLS = (Role.READER, _PEOPLE_AND_AGENTS, False)
    SERVE_TOOLS = (Role.READER, (*_PEOPLE, Token.Kind.RUNNER), False)
    CONTRIBUTE = (Role.WRITER, _PEOPLE_AND_AGENTS, False)
    ACCOUNT = (Role.READER, _PEOPLE, False)
    CURATE = (Role.WRITER, _PEOPLE, False)
    MANAGE = (Role.MANAGER, _PEOPLE, False)

    def __init__(self, role: Role, tokens: tuple[Token.Kind, ...], allows_read_only: bool) -> None:
        self.role = role
        self.tokens = tokens
        self.allows_read_only = allows_read_only


@dataclass(frozen=True)
class Actor:
    """A user acting in one Brain. Only `brains.access` creates these."""

    user: User
    brain: Brain
    role: Role
    surface: Surface
    personal_brain: Brain | None
    token: Token | None = None
    task_scope: TaskScope | None = None
    # Only a search of all Brains sets this, for a person in the portal.
    other_brain_ids: tuple[int, ...] = ()

    @property
    def is_agent(self) -> bool:
        return self.token is not None and self.token.kind == Token.Kind.AGENT

    @property
    def readable_brain_ids(self) -> list[int]:
        own = (brain.pk for brain in (self.brain, self.personal_brain) if brain)
        return sorted({*own, *self.other_brain_ids})

    @property
    def can_contribute(self) -> bool:
        return self.can(Right.CONTRIBUTE)

    @property
    def can_curate(self) -> bool:
        return self.can(Right.CURATE)

    @property
    def can_manage(self) -> bool:
        return self.can(Right.MANAGE)

    def can(self, right: Right) -> bool:
        return self._refusal(right) is None

    def require(self, right: Right) -> None:
        if reason := self._refusal(right):
            raise Forbidden(reason)

    def _refusal(self, right: Right) -> str | None:
        """Return the reason why the actor lacks the right, or None if they have it."""
        if self.token and self.token.kind not in right.tokens:
            holder = "An agent" if self.is_agent else "A runner's"
            return f"{holder} token may not do this. Use the portal or a personal token."
        if self.token and self.token.read_only and not right.allows_read_only:
            return "This token is read-only. Issue another on the portal's Tokens page."
        if self.role.rank < right.role.rank:
            return (
                f"This needs the {right.role.value} role, and you are a {self.role.value} of "
                f"this Brain. Ask one of its managers."
            )
        return None
