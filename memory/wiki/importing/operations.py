"""The operation that imports pages. Like every write to the wiki, it is for people."""

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from memory.wiki.importing import schemas, services

IMPORT_PAGES = Operation(
    name="page.import",
    summary="Make or update pages from a zip of Markdown, or an export of Notion or Confluence.",
    input=schemas.ImportPagesInput,
    output=schemas.ImportedPagesOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    before_transaction=services.convert_pages,
    handler=services.import_pages,
)

ALL = (IMPORT_PAGES,)
