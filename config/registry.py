"""Every operation of the product. REST, OpenAPI and MCP are derived from this list."""

from typing import Any

import brains.activity
import brains.operations
import coordination.operations
import memory.claims.operations
import memory.curation.operations
import memory.erasure.operations
import memory.graph.operations
import memory.learning.operations
import memory.policies.operations
import memory.recall.operations
import memory.sources.operations
import memory.trees.operations
import memory.usage
import memory.wiki.comments.operations
import memory.wiki.importing.operations
import memory.wiki.operations
import memory.wiki.proposals.operations
import memory.wiki.upkeep.operations
import runners.operations
import runners.serving.operations
import skills.operations
import tools.calls.operations
import tools.connections.operations
import tools.groups.operations
import tools.rules.operations
from brains.core.actors import Surface
from brains.core.operation import Operation

OPERATIONS: tuple[Operation[Any, Any], ...] = (
    *brains.activity.ALL,
    *brains.operations.ALL,
    *memory.claims.operations.ALL,
    *memory.curation.operations.ALL,
    *memory.erasure.operations.ALL,
    *memory.graph.operations.ALL,
    *memory.learning.operations.ALL,
    *memory.policies.operations.ALL,
    *memory.recall.operations.ALL,
    *memory.sources.operations.ALL,
    *memory.trees.operations.ALL,
    *memory.usage.ALL,
    *memory.wiki.operations.ALL,
    *memory.wiki.comments.operations.ALL,
    *memory.wiki.proposals.operations.ALL,
    *memory.wiki.importing.operations.ALL,
    *memory.wiki.upkeep.operations.ALL,
    *skills.operations.ALL,
    *coordination.operations.ALL,
    *tools.rules.operations.ALL,
    *tools.calls.operations.ALL,
    *tools.connections.operations.ALL,
    *tools.groups.operations.ALL,
    *runners.operations.ALL,
    *runners.serving.operations.ALL,
)


def offered_on(surface: Surface) -> dict[str, Operation[Any, Any]]:
    return {operation.name: operation for operation in OPERATIONS if surface in operation.surfaces}
