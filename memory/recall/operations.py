from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Input
from memory.recall import ask
from memory.recall.schemas import AskInput, AskOutput, ExplainOutput, RecallInput, RecallOutput
from memory.recall.services import explain, recall
from memory.search import vectors

RECALL = Operation(
    name="memory.recall",
    summary="Find what the team knows about a question, error, file or identifier, with citations.",
    input=RecallInput,
    output=RecallOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=recall,
    reads_only=True,
)

EXPLAIN = Operation(
    name="memory.explain",
    summary="Show how a recall would score each candidate, what it would cut, and why.",
    input=RecallInput,
    output=ExplainOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=explain,
    reads_only=True,
)

# It may spend the model's budget, so it is not one of those that answer GET.
ASK = Operation(
    name="memory.ask",
    summary="Answer a question with cited evidence, and in checked sentences if a model is on.",
    input=AskInput,
    output=AskOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=ask.gather_evidence,
    atomic=False,
    after_commit=ask.write_answer,
)

INDEX_STATUS = Operation(
    name="index.status",
    summary="Show the embedding model, and how much of what you may recall it has embedded.",
    input=Input,
    output=vectors.IndexStatusOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=vectors.show_status,
    reads_only=True,
)

ALL = (RECALL, EXPLAIN, ASK, INDEX_STATUS)
