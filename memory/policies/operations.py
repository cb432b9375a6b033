"""The operations on a Brain's policies."""

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input, WriteInput
from memory.policies import schemas, services

SHOW_POLICIES = Operation(
    name="policy.inspect",
    summary="Show the Brain's policies, and how learning with the model is going.",
    input=Input,
    output=schemas.PoliciesOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.show_policies,
    reads_only=True,
)

SET_CAPTURE = Operation(
    name="policy.set_capture",
    summary="Change what is captured, and how long raw sessions are kept.",
    input=schemas.SetCaptureInput,
    output=schemas.PoliciesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.set_capture_policy,
)

SET_LEARNING = Operation(
    name="policy.set_learning",
    summary="Turn checkpoints on or off, and choose whether agents' findings are reviewed first.",
    input=schemas.SetLearningInput,
    output=schemas.PoliciesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.set_learning_policy,
)

SET_BUDGETS = Operation(
    name="policy.set_budgets",
    summary="Change how many bytes of memory hooks may add at the start, to a prompt or an action.",
    input=schemas.SetBudgetsInput,
    output=schemas.PoliciesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.set_budgets,
)

SET_MODEL = Operation(
    name="policy.set_model",
    summary="Change whether and how the Brain learns with a language model.",
    input=schemas.SetModelInput,
    output=schemas.PoliciesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.set_model_policy,
)

RETRY_MODEL = Operation(
    name="policy.retry_model",
    summary="Try the model's backlog again now, with what was set aside.",
    input=WriteInput,
    output=schemas.PoliciesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.retry_model,
)

INSPECT_RECALL = Operation(
    name="policy.inspect_recall",
    summary="Show the Brain's relevance threshold.",
    input=Input,
    output=schemas.RecallPolicyOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.show_recall_policy,
    reads_only=True,
)

SET_RECALL = Operation(
    name="policy.set_recall",
    summary="Change the Brain's relevance threshold.",
    input=schemas.SetRecallInput,
    output=schemas.RecallPolicyOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.set_recall_policy,
)

ALL = (
    SHOW_POLICIES,
    SET_CAPTURE,
    SET_LEARNING,
    SET_BUDGETS,
    SET_MODEL,
    RETRY_MODEL,
    INSPECT_RECALL,
    SET_RECALL,
)
