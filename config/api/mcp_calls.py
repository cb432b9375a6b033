"""An upstream tool's result as MCP content: media as their own blocks, and each text once."""

import json
from contextlib import suppress
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from recollect_client._shared.upstream.model import Json, blocks_of
from tools.calls.schemas import CallOutput
from tools.calls.trimming import unrepeated_structure

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
# The protocol's version that first had each kind of block. Versions are dates.
_KNOWN_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


def content_for_model(output: CallOutput, version: str) -> list[types.ContentBlock]:
    """Return the call's state as JSON, followed by the result's blocks as the tool gave them."""
    summary = output.model_dump(mode="json", exclude_defaults=True)
    content: list[types.ContentBlock] = []
    for result in _take_results(summary):
        content += [_as_block(block, version) for block in blocks_of(result)]
        if (rest := unrepeated_structure(result)) is not None:
            content.append(as_text({"structuredContent": rest}))
    return [as_text(summary), *content]


def content_for_program(output: CallOutput, version: str) -> list[types.ContentBlock]:
    """Return the call as JSON with the result's texts in it, followed by its other blocks."""
    whole = output.model_dump(mode="json")
    others = []
    for call in _calls_in(whole):
        if result := call["result"]:
            blocks, rest = blocks_of(result), unrepeated_structure(result)
            others += [_as_block(block, version) for block in blocks if block.get("type") != "text"]
            result["content"] = [block for block in blocks if block.get("type") == "text"]
            result.pop("structuredContent", None)
            result |= {} if rest is None else {"structuredContent": rest}
    return [as_text(whole), *others]


def as_text(value: dict[str, Any] | str) -> types.TextContent:
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return types.TextContent(text=value)


def _calls_in(answer: Json) -> list[Json]:
    """Return the call, and the read-only one that `mcp.reconcile` checked it with."""
    return [answer, answer["check"]] if answer.get("check") else [answer]


def _take_results(answer: Json) -> list[Json]:
    return [call.pop("result") for call in _calls_in(answer) if call.get("result")]


def _as_block(block: Json, version: str) -> types.ContentBlock:
    """Return the block, or a description of it if the host would refuse the whole answer for it."""
    if version >= _KNOWN_SINCE.get(str(block.get("type")), ""):
        with suppress(ValidationError):
            return _BLOCK.validate_python(block)
    return as_text({name: value for name, value in block.items() if name != "data"})
