"""The operations on sources."""

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from memory.sources import schemas, selectors, services, sharing

IMPORT_SOURCE = Operation(
    name="source.import",
    summary="Store a text or a conversation as evidence that the whole Brain can recall and cite.",
    input=schemas.ImportInput,
    output=schemas.ImportOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    before_transaction=services.read_source,
    handler=services.import_source,
)

LIST_SOURCES = Operation(
    name="source.list",
    summary="List the documents, conversations and sessions that you may read, newest first.",
    input=schemas.ListSourcesInput,
    output=schemas.SourcesOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_sources,
    reads_only=True,
)

INSPECT_SOURCE = Operation(
    name="source.inspect",
    summary="Read a source's passages, a page at a time.",
    input=schemas.InspectSourceInput,
    output=schemas.SourceDetailOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.inspect_source,
    reads_only=True,
)

SHARE_SESSION = Operation(
    name="source.share",
    summary="Let every member read a session of yours, or make it private again.",
    input=schemas.ShareInput,
    output=schemas.SourceOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=sharing.share_session,
)

ALL = (IMPORT_SOURCE, LIST_SOURCES, INSPECT_SOURCE, SHARE_SESSION)
