import json
from typing import Annotated, Self
from uuid import UUID

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from brains.core.schemas import Input, Output, Slug, WriteInput
from tools.calls.schemas import ToolName
from tools.models import ArgumentRule
from tools.rules.checking import may_leave_folder

Value = Annotated[
    str,
    StringConstraints(min_length=1, max_length=500),
    BeforeValidator(lambda value: json.dumps(value) if isinstance(value, int | float) else value),
]


class ListRulesInput(Input):
    group: Slug | None = None
    connection: Slug | None = None


class AddRuleInput(WriteInput):
    connection: Slug
    argument: str = Field(
        max_length=200, pattern=r"^[^.]+(\.[^.]+)*$", description="With dots, if it is nested."
    )
    kind: ArgumentRule.Kind = ArgumentRule.Kind.ONE_OF
    values: list[Value] = Field([], max_length=100, description="Those allowed, or the folders.")
    tools: list[ToolName] = Field([], max_length=1000, description="Default: all, and later ones.")
    except_tools: list[ToolName] = Field([], max_length=1000)

    @model_validator(mode="after")
    def _is_one_clear_rule(self) -> Self:
        if self.tools and self.except_tools:
            raise ValueError("Give tools or except_tools, not both")
        if self.kind == ArgumentRule.Kind.ABSENT and self.values:
            raise ValueError("An argument that must be left out has no values. Give none")
        if self.kind != ArgumentRule.Kind.ABSENT and not self.values:
            raise ValueError("Give at least one value")
        if self.kind == ArgumentRule.Kind.UNDER and any(map(may_leave_folder, self.values)):
            raise ValueError("Give each folder without `..`")
        return self


class RemoveRuleInput(WriteInput):
    id: UUID


class RuleOutput(Output):
    id: UUID
    connection: str
    argument: str
    kind: ArgumentRule.Kind
    values: list[str]
    tools: list[str]
    except_tools: list[str]
    text: str = Field(description="The rule in words, as a model is told it.")
    blocks: list[str] = Field(description="Tools that lack the argument, and cannot be called.")


class RulesOutput(Output):
    items: list[RuleOutput]
