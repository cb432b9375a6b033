"""The operations on a Brain's policies."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input, WriteInput
from memory.policies import schemas, services

_reading = partial(Operation, right=Right.READ, surfaces=NOT_MCP, reads_only=True)
_managing = partial(Operation, right=Right.MANAGE, surfaces=NOT_MCP)

SHOW_POLICIES = _reading(
    name="policy.inspect",
    summary="Show the Brain's policies, and how learning with the model is going.",
    input=Input,
    output=schemas.PoliciesOutput,
    handler=services.show_policies,
)

SET_CAPTURE = _managing(
    name="policy.set_capture",
    summary="Change what is captured, and how long raw sessions are kept.",
    input=schemas.SetCaptureInput,
    output=schemas.PoliciesOutput,
    handler=services.set_capture_policy,
)

SET_LEARNING = _managing(
    name="policy.set_learning",
    summary="Turn checkpoints on or off, and choose whether agents' findings are reviewed first.",
    input=schemas.SetLearningInput,
    output=schemas.PoliciesOutput,
    handler=services.set_learning_policy,
)

SET_BUDGETS = _managing(
    name="policy.set_budgets",
    summary="Change how many bytes of memory hooks may add at the start, to a prompt or an action.",
    input=schemas.SetBudgetsInput,
    output=schemas.PoliciesOutput,
    handler=services.set_budgets,
)

SET_MODEL = _managing(
    name="policy.set_model",
    summary="Change whether and how the Brain learns with a language model.",
    input=schemas.SetModelInput,
    output=schemas.PoliciesOutput,
    handler=services.set_model_policy,
)

RETRY_MODEL = _managing(
    name="policy.retry_model",
    summary="Try the model's backlog again now, with what was set aside.",
    input=WriteInput,
    output=schemas.PoliciesOutput,
    handler=services.retry_model,
)

INSPECT_RECALL = _reading(
    name="policy.inspect_recall",
    summary="Show the Brain's relevance threshold.",
    input=Input,
    output=schemas.RecallPolicyOutput,
    handler=services.show_recall_policy,
)

SET_RECALL = _managing(
    name="policy.set_recall",
    summary="Change the Brain's relevance threshold.",
    input=schemas.SetRecallInput,
    output=schemas.RecallPolicyOutput,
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
