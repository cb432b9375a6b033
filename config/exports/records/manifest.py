"""The manifest, which describes an export and holds its Brain's settings."""

from typing import Annotated, Final, Literal

from pydantic import AfterValidator, Field

from config.exports.records.base import EventKind, Number, Part, Text, Time, without_nul

FORMAT: Final = "recollect-export"
VERSION = 4
MANIFEST = "manifest.json"
Pattern = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(without_nul)]


class CapturePolicy(Part):
    excluded_kinds: list[EventKind]
    excluded_tools: list[Pattern]
    excluded_paths: list[Pattern]
    max_characters: Annotated[Number, Field(ge=200)]
    retention_days: Annotated[int, Field(ge=1, le=36_500)]


class ModelPolicy(Part):
    model: Text
    may_send: list[Literal["prompts", "replies", "commands", "edits", "tools", "documents"]]
    daily_tokens: Number


class Brain(Part):
    slug: Text
    name: Text
    description: Text
    is_personal: bool
    created_at: Time
    share_sessions: bool
    checkpoints: bool = True
    review_findings: bool = False
    briefing_bytes: Annotated[Number, Field(le=9000)] = 5000
    prompt_bytes: Annotated[Number, Field(le=9000)] = 2000
    action_bytes: Annotated[Number, Field(le=9000)] = 1500
    recall_threshold: Annotated[float, Field(ge=0, le=1)] | None
    capture_policy: CapturePolicy
    model_policy: ModelPolicy


class ErasedSession(Part):
    """A session that was erased, named so that a backfill does not store it again."""

    author: Text
    key: Text


class Manifest(Part):
    format: Literal["recollect-export"]
    version: Annotated[int, Field(ge=1)]
    written_by: Text
    exported_at: Time
    brain: Brain
    withheld_sessions: Number
    erased_sessions: list[ErasedSession] = []
    counts: dict[str, Number]
