"""The operations as MCP tools: which are listed, and what a call returns.

Hosts differ in whether their model reads a result's text, its structured content or both. So a
caller that is known to serve a model gets only text, and any other also gets the whole JSON.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from django.db import transaction
from mcp import types

from brains.core.actors import Actor, Right, Surface
from brains.core.errors import Invalid, NotFound
from brains.core.operation import invoke, parse
from brains.core.schemas import Output
from brains.models import TaskScope
from config.api.mcp_calls import as_text, content_for_model, content_for_program
from config.api.openapi import CompactSchema
from config.registry import offered_on
from memory.recall.schemas import RecallOutput
from recollect_client._shared import agent_tools
from recollect_client._shared.text import clean_json
from runners.hooks import enter_session
from runners.schemas import HostSession
from skills.access import visible_skills
from tools.access import groups_with
from tools.calls.operations import READ
from tools.calls.schemas import CallOutput
from tools.models import State, ToolRight

_OPERATIONS = offered_on(Surface.MCP)
_BRIDGE_ARGUMENTS = {tool["name"]: tool["inputSchema"]["properties"] for tool in agent_tools.TOOLS}
# The bridge lists these families only where there is something to use them on.
_IS_OF_USE: dict[str, Callable[[Actor], bool]] = {
    "skills": lambda actor: visible_skills(actor).exists(),
    "mcp": lambda actor: actor.can(Right.USE_TOOLS) and groups_with(actor, ToolRight.USE).exists(),
}
# Not `unknown`, since a model repeats what has failed, and that call may have taken effect.
_ERRORS = (State.TOOL_ERROR, State.FAILED, State.REFUSED)


@dataclass(frozen=True)
class Caller:
    actor: Actor
    wants_text: bool
    protocol_version: str
    # The host's session, if the caller is the bridge.
    session: Any = None

    @property
    def serves_model(self) -> bool:
        return self.wants_text or self.session is not None


def list_tools(caller: Caller) -> list[types.Tool]:
    if caller.session is not None:
        return _bridge_tools(caller.actor)
    if caller.serves_model:
        # A tool that declares an output schema must return structured content.
        return [tool.model_copy(update={"output_schema": None}) for tool in all_tools()]
    return all_tools()


def call_tool(caller: Caller, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    if name not in _OPERATIONS:
        names = ", ".join(tool.name for tool in list_tools(caller))
        raise NotFound(f"There is no tool {name:.100}. Choose from {names}.")
    operation, actor = _OPERATIONS[name], caller.actor
    if caller.session is None:
        return _result(caller, invoke(operation, actor, arguments))
    _refuse_unknown_arguments(name, arguments)
    if not arguments.get("task"):
        scope = _scope_of(caller)
        actor = replace(actor, task_scope=scope)
        # As an argument, the task would make a retry from a later session a different request.
        acts_on_task = operation.input.model_fields["task"].is_required()
        arguments = arguments | {"task": str(scope.task_id) if acts_on_task else None}
    return _result(caller, invoke(operation, actor, arguments))


@cache
def all_tools() -> list[types.Tool]:
    return [
        types.Tool(
            name=operation.name,
            description=operation.summary,
            input_schema=operation.input.model_json_schema(schema_generator=CompactSchema),
            output_schema=operation.output.model_json_schema(
                schema_generator=CompactSchema, mode="serialization"
            ),
            annotations=types.ToolAnnotations(
                # `mcp.read` writes nothing but its entry in the log.
                read_only_hint=operation.reads_only or operation is READ,
                destructive_hint=operation.acts_outside and operation is not READ,
                open_world_hint=operation.acts_outside,
            ),
        )
        for operation in _OPERATIONS.values()
    ]


def _bridge_tools(actor: Actor) -> list[types.Tool]:
    useless = {family for family, is_of_use in _IS_OF_USE.items() if not is_of_use(actor)}
    return [
        types.Tool.model_validate(tool)
        for tool in agent_tools.TOOLS
        if actor.can(_OPERATIONS[tool["name"]].right) and tool["name"].split(".")[0] not in useless
    ]


def _refuse_unknown_arguments(name: str, arguments: dict[str, Any]) -> None:
    """Offer only the arguments that the bridge lists. `invoke` would name all, `task` too."""
    unknown = [key for key in arguments if key not in _OPERATIONS[name].input.model_fields]
    if unknown and name in _BRIDGE_ARGUMENTS:
        listed = ", ".join(_BRIDGE_ARGUMENTS[name])
        remedy = f"Choose from {listed}" if listed else "This tool needs none"
        raise Invalid(f"{clean_json(unknown[0]):.60}: No such argument. {remedy}.")


@transaction.atomic
def _scope_of(caller: Caller) -> TaskScope:
    caller.actor.require(Right.READ)
    session = parse(HostSession, caller.session, caller.actor)
    return enter_session(caller.actor, session)


def _result(caller: Caller, output: Output) -> types.CallToolResult:
    if isinstance(output, CallOutput):
        return _call_result(caller, output)
    brief = output.for_model()
    if not caller.serves_model:
        whole = output.model_dump(mode="json")
        text = as_text(brief if isinstance(brief, str) else whole)
        return types.CallToolResult(content=[text], structured_content=whole)
    result = types.CallToolResult(content=[as_text(brief)])
    if caller.session is not None and isinstance(output, RecallOutput):
        fields = {"id", "repository", "branch", "anchors"}
        items = [
            each.model_dump(mode="json", include=fields) for each in output.items if each.anchors
        ]
        result.meta = {agent_tools.ANCHORED_KEY: items} if items else None
    return result


def _call_result(caller: Caller, output: CallOutput) -> types.CallToolResult:
    if caller.serves_model:
        content = content_for_model(output, caller.protocol_version)
        return types.CallToolResult(content=content, is_error=output.state in _ERRORS)
    content = content_for_program(output, caller.protocol_version)
    return types.CallToolResult(content=content, structured_content=output.model_dump(mode="json"))
