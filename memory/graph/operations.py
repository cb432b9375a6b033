"""The graph's operations, which are bounded walks: a node's neighbourhood, and a shortest path."""

from collections.abc import Iterable, Iterator

from brains.core.actors import Actor, Right
from brains.core.operation import EVERYWHERE, Operation
from brains.core.scopes import resolve_scope
from memory.graph import schemas
from memory.graph.selectors import Edge, Node, View, describe_nodes, edges_at, find_node, view_for
from memory.models import GraphSummary

# Of one relation in one step of a search for a path, and of nodes to go on from.
_MOST_EDGES, _WIDEST_FRONTIER = 2000, 500
_ALL_KINDS = tuple(schemas.EdgeKind)


def explore(actor: Actor, payload: schemas.ExploreInput) -> schemas.ExploreOutput:
    """Return a node's neighbourhood, or without a node the most central ones."""
    view = view_for(actor, resolve_scope(actor, payload))
    if not payload.node:
        return _overview(actor, view, payload.limit)
    frontier = [find_node(view, payload.node)]
    nodes, is_truncated = dict.fromkeys(frontier), False
    edges: dict[Edge, None] = {}
    for _ in range(payload.depth):
        found, has_more = edges_at(view, frontier, payload.edges or _ALL_KINDS, payload.limit)
        unseen = list(dict.fromkeys(n for e in found for n in (e.start, e.end) if n not in nodes))
        frontier = unseen[: payload.limit - len(nodes)]
        nodes |= dict.fromkeys(frontier)
        edges |= dict.fromkeys(e for e in found if e.start in nodes and e.end in nodes)
        is_truncated |= has_more or len(frontier) < len(unseen)
    return schemas.ExploreOutput(**dict(_describe(view, nodes, edges, is_truncated)))


def find_path(actor: Actor, payload: schemas.PathInput) -> schemas.GraphOutput:
    """Search from both ends at once, along edges in either direction. No nodes means no path."""
    view = view_for(actor, resolve_scope(actor, payload))
    ends = [find_node(view, name) for name in (payload.start, payload.end)]
    reached: list[dict[Node, Edge | None]] = [{end: None} for end in ends]
    frontiers, is_truncated = [[end] for end in ends], False
    for _ in range(payload.depth):
        if reached[0].keys() & reached[1].keys() or not all(frontiers):
            break
        side = int(len(frontiers[1]) < len(frontiers[0]))
        is_truncated |= len(frontiers[side]) > _WIDEST_FRONTIER
        frontier = set(frontiers[side][:_WIDEST_FRONTIER])
        found, has_more = edges_at(view, frontier, payload.edges or _ALL_KINDS, _MOST_EDGES)
        unseen = {n: e for e in found for n in (e.start, e.end) if n not in reached[side]}
        reached[side] |= unseen
        frontiers[side], is_truncated = list(unseen), is_truncated or has_more
    meeting = next((node for node in reached[0] if node in reached[1]), None)
    if meeting is None:
        return schemas.GraphOutput(nodes=[], edges=[], truncated=is_truncated)
    back, on = (list(_way_back(meeting, steps)) for steps in reached)
    nodes = [*(node for node, _ in reversed(back)), meeting, *(node for node, _ in on)]
    return _describe(view, nodes, (edge for _, edge in [*reversed(back), *on]), False)


def _way_back(node: Node, steps: dict[Node, Edge | None]) -> Iterator[tuple[Node, Edge]]:
    while edge := steps[node]:
        node = edge.start if edge.end == node else edge.end
        yield node, edge


def _overview(actor: Actor, view: View, limit: int) -> schemas.ExploreOutput:
    summary = GraphSummary.objects.filter(brain=actor.brain).first()
    stored = summary.communities if summary else []
    groups = [
        {node: weight for name, weight in each["central"] if (node := Node.parse(name))}
        for each in stored
    ]
    weights = {node: weight for group in groups for node, weight in group.items()}
    # The summary may be older than a withdrawal, so each node is looked up afresh.
    seen = describe_nodes(view, sorted(weights, key=weights.__getitem__, reverse=True))
    communities = [
        schemas.CommunityOutput(size=each["size"], central=central)
        for each, group in zip(stored, groups, strict=True)
        if (central := [seen[node] for node in group if node in seen])
    ]
    return schemas.ExploreOutput(
        nodes=list(seen.values())[:limit],
        edges=[],
        truncated=len(seen) > limit,
        communities=communities,
        computed_at=summary.computed_at if summary else None,
    )


def _describe(
    view: View, nodes: Iterable[Node], edges: Iterable[Edge], is_truncated: bool
) -> schemas.GraphOutput:
    return schemas.GraphOutput(
        nodes=list(describe_nodes(view, nodes).values()),
        edges=[schemas.EdgeOutput(start=str(e.start), kind=e.kind, end=str(e.end)) for e in edges],
        truncated=is_truncated,
    )


EXPLORE = Operation(
    name="memory.graph_explore",
    summary="See what is linked to a claim, source, file, symbol or subject, or what is central.",
    input=schemas.ExploreInput,
    output=schemas.ExploreOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=explore,
    reads_only=True,
)

FIND_PATH = Operation(
    name="memory.graph_path",
    summary="Find the shortest chain of links between two claims, files, symbols or subjects.",
    input=schemas.PathInput,
    output=schemas.GraphOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=find_path,
    reads_only=True,
)

ALL = (EXPLORE, FIND_PATH)
