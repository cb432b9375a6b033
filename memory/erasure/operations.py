"""The erasure operations."""

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from memory.erasure import schemas, services

ERASE_CLAIM = Operation(
    name="memory.erase",
    summary="Erase a claim, and the words that it quotes. Another user's needs a manager.",
    input=schemas.EraseInput,
    output=schemas.ErasedOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.erase_claim,
)

ERASE_SOURCE = Operation(
    name="source.erase",
    summary="Erase a source or session, and what rests on it. Another user's needs a manager.",
    input=schemas.EraseSourceInput,
    output=schemas.ErasedOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.erase_source,
)

ERASE_TEXT = Operation(
    name="memory.erase_text",
    summary="Erase a literal string, such as a leaked secret, from everything in the Brain.",
    input=schemas.EraseTextInput,
    output=schemas.ErasedOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.erase_text,
)

ALL = (ERASE_CLAIM, ERASE_SOURCE, ERASE_TEXT)
