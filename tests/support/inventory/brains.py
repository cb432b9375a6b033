from brains.access import actor_for_user
from brains.core.operation import invoke
from brains.operations import CREATE_INVITATION
from tests.support.inventory.callers import ANY_PERSON, ANYONE, BLOG, MANAGERS, SHOP

CALLERS = {
    "brain.create": (ANY_PERSON, lambda own: {"name": "Billing"}),
    "brain.update": (MANAGERS, lambda own: {"description": "The shop"}),
    "activity.list": (MANAGERS, lambda own: {}),
    "member.list": (ANYONE, lambda own: {}),
    "member.grant": (MANAGERS, lambda own: {"user": "outsider", "role": "reader"}),
    "member.revoke": (MANAGERS, lambda own: {"user": "reader"}),
    "invitation.create": (MANAGERS, lambda own: {"role": "reader"}),
    "invitation.list": (MANAGERS, lambda own: {}),
    "invitation.revoke": (MANAGERS, lambda own: {"id": own.invitation}),
    "token.create": (ANY_PERSON, lambda own: {"name": "CI"}),
    "token.list": (ANY_PERSON, lambda own: {}),
    "token.renew": (ANYONE, lambda own: {}),
    "token.surrender": (ANYONE, lambda own: {}),
    "token.revoke": (ANY_PERSON, lambda own: {"id": own.token}),
    "workspace.list": (ANYONE, lambda own: {}),
    "workspace.start_task": (ANYONE, lambda own: {}),
    "workspace.set_scope": (ANYONE, lambda own: {"task": own.task, "environment": "staging"}),
    "workspace.begin": (ANYONE, lambda own: {"task": own.task}),
    "workspace.inspect_task": (ANYONE, lambda own: {"task": own.task}),
    "workspace.close": (ANYONE, lambda own: {"task": own.task}),
    "repository.list": (ANYONE, lambda own: {}),
    "repository.identify": (ANYONE, lambda own: {"repository": SHOP}),
    "repository.merge": (MANAGERS, lambda own: {"repository": BLOG, "into": SHOP}),
    "repository.keep_apart": (MANAGERS, lambda own: {"repository": SHOP}),
}

KEPT = {
    "brains.Brain": (
        "pk",
        "name description share_sessions checkpoints review_findings briefing_bytes "
        "prompt_bytes action_bytes recall_threshold created_at",
        "slug former_slugs owner sharing_changed_at deleted_at",
    ),
    "brains.Repository": ("brain", "key root_commit is_distinct created_at", ""),
    "brains.RepositoryAlias": ("brain", "repository key", ""),
    "brains.Task": (
        "session__source__brain",
        "user session_key",
        "title branch folder created_at closed_at",
    ),
}

LEFT_OUT = {
    "made again": "brains.TaskScope",
    "access": "brains.UserRole brains.GroupRole brains.GroupMapping "
    "brains.Invitation brains.Device brains.Token "
    "brains.BrowserSession brains.OAuthCredential",
    "this installation's records": "brains.AuditEvent brains.Tombstone brains.StoredResult "
    "installation.Installation",
}


def add_samples(manager, owned):
    actor = actor_for_user(manager.user, manager.brain.slug)
    invitation = invoke(CREATE_INVITATION, actor, {"role": "reader"})
    for name in (SHOP, BLOG):
        manager.api("repository.identify", repository=name)
    for person, own in owned.items():
        own.task = person.api("workspace.start_task")["id"]
        own.token, own.invitation = person.agent.id, str(invitation.id)
