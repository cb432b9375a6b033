from typing import Any

from brains import schemas, selectors
from brains.core.actors import Right, Surface
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Input
from brains.services import brains, members, repositories, tasks, tokens

CREATE_BRAIN = Operation(
    name="brain.create",
    summary="Create a Brain, with yourself as its manager.",
    input=schemas.CreateBrainInput,
    output=schemas.BrainOutput,
    right=Right.ACCOUNT,
    surfaces={Surface.PORTAL},
    handler=brains.create_brain,
)

UPDATE_BRAIN = Operation(
    name="brain.update",
    summary="Change the Brain's name, description or address.",
    input=schemas.UpdateBrainInput,
    output=schemas.BrainOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=brains.update_brain,
)

LIST_MEMBERS = Operation(
    name="member.list",
    summary="List the users and groups that hold a role in the Brain.",
    input=Input,
    output=schemas.MembersOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.list_members,
    reads_only=True,
)

GRANT_ROLE = Operation(
    name="member.grant",
    summary="Give a user or group a role, in place of any that they hold.",
    input=schemas.GrantRoleInput,
    output=schemas.MembersOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=members.grant_role,
)

REVOKE_ROLE = Operation(
    name="member.revoke",
    summary="Take a user's or group's role away, with the tokens and tool rights that it held up.",
    input=schemas.MemberInput,
    output=schemas.MembersOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=members.revoke_role,
)

# Only in a browser: the link makes an account, which would outlive a stolen token.
CREATE_INVITATION = Operation(
    name="invitation.create",
    summary="Make a link that lets one person join with a role. It is shown once.",
    input=schemas.CreateInvitationInput,
    output=schemas.NewInvitationOutput,
    right=Right.MANAGE,
    surfaces={Surface.PORTAL},
    handler=members.create_invitation,
)

LIST_INVITATIONS = Operation(
    name="invitation.list",
    summary="List the Brain's invitations, until a week after each expires.",
    input=Input,
    output=schemas.InvitationsOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=selectors.list_invitations,
    reads_only=True,
)

REVOKE_INVITATION = Operation(
    name="invitation.revoke",
    summary="Stop an unused invitation's link from working.",
    input=schemas.RevokeInvitationInput,
    output=schemas.InvitationOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=members.revoke_invitation,
)

# Only in a browser: a token that could mint tokens would survive its own revocation.
CREATE_TOKEN = Operation(
    name="token.create",
    summary="Issue a token for this Brain. It is shown once.",
    input=schemas.CreateTokenInput,
    output=schemas.NewTokenOutput,
    right=Right.ACCOUNT,
    surfaces={Surface.PORTAL},
    handler=tokens.create_token,
)

LIST_TOKENS = Operation(
    name="token.list",
    summary="List your tokens for this Brain, or everyone's if you manage it.",
    input=Input,
    output=schemas.TokensOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=selectors.list_tokens,
    reads_only=True,
)

RENEW_TOKEN = Operation(
    name="token.renew",
    summary="Trade a lasting token for a short-lived agent token.",
    input=Input,
    output=schemas.RenewedTokenOutput,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=tokens.renew_token,
)

REVOKE_TOKEN = Operation(
    name="token.revoke",
    summary="End a token, and the short-lived ones made from it.",
    input=schemas.RevokeTokenInput,
    output=schemas.TokenOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=tokens.revoke_token,
)

SURRENDER_TOKEN = Operation(
    name="token.surrender",
    summary="End the token that makes this call.",
    input=Input,
    output=schemas.TokenOutput,
    right=Right.OWN_TOKEN,
    surfaces={Surface.REST},
    handler=tokens.surrender_token,
)

LIST_WORKSPACE = Operation(
    name="workspace.list",
    summary="Show this Brain, your role, its repositories and your open tasks.",
    input=Input,
    output=schemas.WorkspaceOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_workspace,
    reads_only=True,
)

START_TASK = Operation(
    name="workspace.start_task",
    summary="Open a task. Calls that pass its id as `task` get its repositories and environment.",
    input=schemas.StartTaskInput,
    output=schemas.TaskOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=tasks.start_task,
)

SET_SCOPE = Operation(
    name="workspace.set_scope",
    summary="Change a task's repositories or environment. Pinned work keeps the old scope.",
    input=schemas.SetScopeInput,
    output=schemas.TaskOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=tasks.set_scope,
)

BEGIN = Operation(
    name="workspace.begin",
    summary="Pin a task's current scope, and get an id that later calls may pass as `task`.",
    input=schemas.TaskInput,
    output=schemas.PinOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=tasks.pin_scope,
)

INSPECT_TASK = Operation(
    name="workspace.inspect_task",
    summary="Show a task, with every scope that it has had.",
    input=schemas.InspectTaskInput,
    output=schemas.TaskDetailOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.inspect_task,
    reads_only=True,
)

CLOSE_TASK = Operation(
    name="workspace.close",
    summary="Close a task.",
    input=schemas.TaskInput,
    output=schemas.TaskOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=tasks.close_task,
)

LIST_REPOSITORIES = Operation(
    name="repository.list",
    summary="List the Brain's repositories, with their names and those that may be the same.",
    input=Input,
    output=schemas.RepositoriesOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.list_repositories,
    reads_only=True,
)

IDENTIFY_REPOSITORY = Operation(
    name="repository.identify",
    summary="Find the repository that a checkout's names stand for. A writer's names are kept.",
    input=schemas.IdentifyInput,
    output=schemas.IdentifiedOutput,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=repositories.identify_repository,
)

MERGE_REPOSITORIES = Operation(
    name="repository.merge",
    summary="Move a repository's claims, sources and names into another. It cannot be undone.",
    input=schemas.MergeInput,
    output=schemas.RepositoriesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=repositories.merge_repositories,
)

KEEP_REPOSITORY_APART = Operation(
    name="repository.keep_apart",
    summary="Say that a repository, or one of its other names, is a project of its own.",
    input=schemas.RepositoryInput,
    output=schemas.RepositoriesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=repositories.keep_apart,
)

ALL: tuple[Operation[Any, Any], ...] = (
    CREATE_BRAIN,
    UPDATE_BRAIN,
    LIST_MEMBERS,
    GRANT_ROLE,
    REVOKE_ROLE,
    CREATE_INVITATION,
    LIST_INVITATIONS,
    REVOKE_INVITATION,
    CREATE_TOKEN,
    LIST_TOKENS,
    RENEW_TOKEN,
    REVOKE_TOKEN,
    SURRENDER_TOKEN,
    LIST_WORKSPACE,
    START_TASK,
    SET_SCOPE,
    BEGIN,
    INSPECT_TASK,
    CLOSE_TASK,
    LIST_REPOSITORIES,
    IDENTIFY_REPOSITORY,
    MERGE_REPOSITORIES,
    KEEP_REPOSITORY_APART,
)
