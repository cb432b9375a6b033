from brains.models.audit import AuditEvent, StoredResult, Tombstone
from brains.models.brains import (
    PERSONAL_SLUG,
    Brain,
    GroupRole,
    Repository,
    RepositoryAlias,
    Role,
    UserRole,
)
from brains.models.sign_in import (
    BrowserSession,
    Device,
    GroupMapping,
    Invitation,
    OAuthCredential,
    Token,
)
from brains.models.tasks import Task, TaskScope

__all__ = [
    "PERSONAL_SLUG",
    "AuditEvent",
    "Brain",
    "BrowserSession",
    "Device",
    "GroupMapping",
    "GroupRole",
    "Invitation",
    "OAuthCredential",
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
