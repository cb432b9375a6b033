"""Who is acting, through what, and with which rights."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from django.contrib.auth.models import User

from brains.errors import Forbidden
from brains.models import Brain, Role, TaskScope, Token


class Surface(StrEnum):
    REST = "rest"
    MCP = "mcp"
    PORTAL = "portal"  # Django admin too: both are a person in a browser.
    SERVER = "server"  # Jobs and management commands.


class Right(Enum):
    """The least role that an operation needs, and whether it is kept for people."""

    READ = (Role.READER, False)
    CONTRIBUTE = (Role.WRITER, False)
    ACCOUNT = (Role.READER, True)
    CURATE = (Role.WRITER, True)
    MANAGE = (Role.MANAGER, True)

    def __init__(self, role: Role, people_only: bool) -> None:
        self.role = role
        self.people_only = people_only


@dataclass(frozen=True)
class Actor:
    """A user in one Brain. Only `brains.access` makes these."""

    user: User
    brain: Brain
    role: Role
    surface: Surface
    personal_brain: Brain | None
    token: Token | None = None
    task_scope: TaskScope | None = None

    @property
    def is_agent(self) -> bool:
        return self.token is not None and self.token.kind == Token.Kind.AGENT

    @property
    def readable_brain_ids(self) -> list[int]:
        return sorted({brain.pk for brain in (self.brain, self.personal_brain) if brain})

    @property
    def can_contribute(self) -> bool:
        return self._lacks(Right.CONTRIBUTE) is None

    @property
    def can_curate(self) -> bool:
        return self._lacks(Right.CURATE) is None

    @property
    def can_manage(self) -> bool:
        return self._lacks(Right.MANAGE) is None

    def require(self, right: Right) -> None:
        if reason := self._lacks(right):
            raise Forbidden(reason)

    def _lacks(self, right: Right) -> str | None:
        if right.people_only and self.is_agent:
            return "An agent token may not do this. Use the portal or a personal token."
        if right is not Right.READ and self.token and self.token.read_only:
            return "This token is read-only. Issue another on the portal's Tokens page."
        if self.role.rank < right.role.rank:
            return (
                f"This needs the {right.role.value} role, and you are a {self.role.value} of "
                f"this Brain. Ask one of its managers."
            )
        return None
