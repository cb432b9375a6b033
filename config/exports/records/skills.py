"""The records of skills and shared instructions."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field

from config.exports.records.base import Number, Record, Text, Time


class Skill(Record):
    file = "records/skills.jsonl"

    id: UUID
    name: Text
    kind: Literal["skill", "instructions"]
    status: Literal["draft", "published", "disabled"]
    revision: Number
    live: Number | None = None
    drafted_from: UUID | None = None


class SkillRevision(Record):
    file = "records/skill_revisions.jsonl"

    skill: UUID
    number: Annotated[Number, Field(ge=1)]
    files: dict[Text, Text]
    has_scripts: bool = False
    binaries: dict[Text, Text] = {}
    executables: list[Text] = []
    origin: dict[Text, Text] | None = None
    repository: Number | None = None
    environment: Text = ""
    restores: Number | None = None
    author: Text
    created_at: Time
