from brains.core.actors import Right, Surface
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Input, Output
from skills import approvals, consent, delivery, schemas, selectors, services

LIST = Operation(
    name="skills.list",
    summary="List the team's skills and shared instructions, by name and description.",
    input=schemas.ListSkillsInput,
    output=schemas.SkillsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_skills,
    reads_only=True,
)

FETCH = Operation(
    name="skills.fetch",
    summary="Read a skill, or one of the files that it refers to.",
    input=schemas.FetchInput,
    output=schemas.FetchOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.fetch_file,
    reads_only=True,
)

INSPECT = Operation(
    name="skills.inspect",
    summary="Show a skill's files and revisions, and which devices have which.",
    input=schemas.InspectSkillInput,
    output=schemas.SkillDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.inspect_skill,
    reads_only=True,
)

DIFF = Operation(
    name="skills.diff",
    summary="Show what a revision changed.",
    input=schemas.DiffInput,
    output=schemas.DiffOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.diff_revisions,
    reads_only=True,
)

DOWNLOAD = Operation(
    name="skills.download",
    summary="Get one file of a revision, byte for byte.",
    input=schemas.DownloadInput,
    output=schemas.DownloadOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.download_file,
    reads_only=True,
)

PUBLISH = Operation(
    name="skills.publish",
    summary="Publish a skill or shared instructions, without what is never installed.",
    input=schemas.PublishInput,
    output=schemas.PublishOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.publish,
)

ROLLBACK = Operation(
    name="skills.rollback",
    summary="Publish an earlier revision again, as the next one.",
    input=schemas.RollBackInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.roll_back,
)

ENABLE = Operation(
    name="skills.enable",
    summary="Offer a disabled skill again, or publish a draft as it is.",
    input=schemas.SkillInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.enable,
)

DISABLE = Operation(
    name="skills.disable",
    summary="Take a skill from every host. Its revisions stay.",
    input=schemas.SkillInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.disable,
)

DRAFT = Operation(
    name="skills.draft",
    summary="Turn a procedure or a fix into a draft skill, which only managers see.",
    input=schemas.DraftInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.draft_from_claim,
)

DISCARD = Operation(
    name="skills.discard",
    summary="Delete a draft.",
    input=schemas.SkillInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.discard,
)

RENAME = Operation(
    name="skills.rename",
    summary="Rename a skill. One with scripts keeps its name until that is approved.",
    input=schemas.RenameInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.rename,
)

DELETE = Operation(
    name="skills.delete",
    summary="Delete a skill with all its revisions, and take it from every host.",
    input=schemas.SkillInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.delete,
)

APPROVE = Operation(
    name="skills.approve",
    summary="Approve the exact files of another person's revision with scripts.",
    input=schemas.ApproveSkillInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=approvals.approve,
)

REJECT = Operation(
    name="skills.reject",
    summary="Turn down a revision that waits for approval.",
    input=schemas.RejectInput,
    output=schemas.SkillOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=approvals.reject,
)

SCRIPTS = Operation(
    name="skills.scripts",
    summary="Show whether the Brain may publish scripts, and this device install them.",
    input=Input,
    output=schemas.ScriptsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=consent.describe,
    reads_only=True,
)

# Only in a browser, since an agent with a shell can use any token that its device holds.
OPT_IN = Operation(
    name="skills.opt_in",
    summary="Let one of your devices install the Brain's approved scripts.",
    input=schemas.OptInInput,
    output=schemas.ScriptsOutput,
    right=Right.ACCOUNT,
    surfaces={Surface.PORTAL},
    handler=consent.opt_in,
)

OPT_OUT = Operation(
    name="skills.opt_out",
    summary="Keep skills with scripts off one of your devices.",
    input=schemas.OptOutInput,
    output=schemas.ScriptsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=consent.opt_out,
)

SYNC = Operation(
    name="skills.sync",
    summary="Get the bundles that a client should install for a scope.",
    input=schemas.SyncInput,
    output=schemas.Manifest,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=delivery.sync,
    reads_only=True,
)

REPORT = Operation(
    name="skills.report",
    summary="Say which revisions this device has installed, and which skills were loaded.",
    input=schemas.ReportInput,
    output=Output,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=delivery.report,
)

ALL = (
    *(LIST, FETCH, INSPECT, DIFF, DOWNLOAD),
    *(PUBLISH, ROLLBACK, ENABLE, DISABLE, DRAFT, DISCARD, RENAME, DELETE),
    *(APPROVE, REJECT, SCRIPTS, OPT_IN, OPT_OUT, SYNC, REPORT),
)
