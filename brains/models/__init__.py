from brains.models.brain import PERSONAL_SLUG, Brain, GroupRole, Role, UserRole
from brains.models.credentials import Device, Token
from brains.models.records import AuditEvent, StoredResult, Tombstone
from brains.models.workspace import Repository, RepositoryAlias, Task, TaskScope

__all__ = [
    "PERSONAL_SLUG",
    "AuditEvent",
    "Brain",
    "Device",
    "GroupRole",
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
