from brains.models.accounts import BrowserSession, Device, GroupMapping, Invitation, Token
from brains.models.brain import (
    PERSONAL_SLUG,
    Brain,
    GroupRole,
    Repository,
    RepositoryAlias,
    Role,
    Task,
    TaskScope,
    UserRole,
)
from brains.models.records import AuditEvent, StoredResult, Tombstone

__all__ = [
    "PERSONAL_SLUG",
    "AuditEvent",
    "Brain",
    "BrowserSession",
    "Device",
    "GroupMapping",
    "GroupRole",
    "Invitation",
    "Repository",
    "RepositoryAlias",
    "Role",
    "StoredResult",
    "Task",
    "TaskScope",
    "Token",
    "Tombstone",
    "UserRole",
]
