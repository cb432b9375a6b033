"""Make a call's paths relative to the repository. A host's own tools teach absolute ones."""

import os
from typing import Any

from recollect_client._local.workspace import Workspace

# The `path` of other tools is within a skill, and `mcp.*` carries another server's arguments.
_FAMILIES = ("memory.", "coordination.")
_PATH_ARGUMENTS = ("files", "folder", "node", "path", "anchors")


def with_relative_paths(call: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
    """Return a tool call's `params`. A path that leads outside stays as it is."""
    if "arguments" in call and str(call.get("name")).startswith(_FAMILIES):
        return call | {"arguments": _shorten(call["arguments"], workspace)}
    return call


def _shorten(value: object, workspace: Workspace) -> object:
    match value:
        case dict():
            names = value.keys() & _PATH_ARGUMENTS
            return value | {name: _shorten(value[name], workspace) for name in names}
        case list():
            return [_shorten(item, workspace) for item in value]
        case str() if os.path.isabs(value) and value.isprintable():
            return workspace.relative_path(value) or value
    return value
