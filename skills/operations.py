from brains.core.actors import Right, Surface
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Output
from skills import delivery, schemas, services

LIST = Operation(
    name="skills.list",
    summary="List the team's skills and shared instructions, by name and description.",
    input=schemas.ListSkillsInput,
    output=schemas.SkillsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=services.list_skills,
    reads_only=True,
)

FETCH = Operation(
    name="skills.fetch",
    summary="Read a skill, or one of the files that it refers to.",
    input=schemas.FetchInput,
    output=schemas.FetchOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=services.fetch_file,
    reads_only=True,
)

INSPECT = Operation(
    name="skills.inspect",
    summary="Show a skill's files and revisions, and which devices have which.",
    input=schemas.InspectSkillInput,
    output=schemas.SkillDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.inspect_skill,
    reads_only=True,
)

DIFF = Operation(
    name="skills.diff",
    summary="Show what a revision changed.",
    input=schemas.DiffInput,
    output=schemas.DiffOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.diff_revisions,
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
    summary="Say which revisions this device has installed.",
    input=schemas.ReportInput,
    output=Output,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=delivery.report,
)

ALL = (LIST, FETCH, INSPECT, DIFF, PUBLISH, ROLLBACK, ENABLE, DISABLE, DRAFT, DISCARD, SYNC, REPORT)
