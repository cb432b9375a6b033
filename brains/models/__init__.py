from brains.models.brain import PERSONAL_SLUG, Brain, GroupRole, Role, UserRole
from brains.models.credentials import Device, Token
from brains.models.records import AuditEvent, StoredResult, Tombstone
from brains.models.sign_in import BrowserSession, GroupMapping, Invitation
from brains.models.workspace import Repository, RepositoryAlias, Task, TaskScope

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
