"""Every operation of the product. REST, OpenAPI and MCP are derived from this list."""

from importlib import import_module
from typing import Any

from brains.core.actors import Surface
from brains.core.operation import Operation

# Each lists its operations in `ALL`.
_MODULES = (
    "brains.activity",
    "brains.operations",
    "memory.claims.operations",
    "memory.curation.operations",
    "memory.erasure.operations",
    "memory.graph.operations",
    "memory.learning.operations",
    "memory.policies.operations",
    "memory.recall.operations",
    "memory.sources.operations",
    "memory.trees.operations",
    "memory.usage",
    "memory.wiki.operations",
    "skills.operations",
    "coordination.operations",
    "tools.calls.operations",
    "tools.connections.operations",
    "tools.groups.operations",
    "runners.operations",
    "runners.serving.operations",
)
OPERATIONS = tuple(operation for name in _MODULES for operation in import_module(name).ALL)


def offered_on(surface: Surface) -> dict[str, Operation[Any, Any]]:
    return {operation.name: operation for operation in OPERATIONS if surface in operation.surfaces}
