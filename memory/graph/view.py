"""The part of the graph that someone may see. A walk never leaves it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet

from brains.actors import Actor
from brains.scopes import Scope, applies_to
from memory.access import visible_claims, visible_sources, visible_trees
from memory.graph.schemas import NodeKind
from memory.models import Claim, File, Source


class Node(NamedTuple):
    """A file is known by its path, and a symbol by `path#name`, so ids outlast a snapshot."""

    kind: NodeKind
    key: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.key}"

    @classmethod
    def parse(cls, text: str) -> "Node | None":
        kind, _, key = text.partition(":")
        return cls(NodeKind(kind), key) if key and kind in list(NodeKind) else None


def keys_by_kind(nodes: Iterable[Node]) -> dict[NodeKind, list[str]]:
    keys = defaultdict(list)
    for node in nodes:
        keys[node.kind].append(node.key)
    return keys


def symbols_named(keys: Iterable[str]) -> Q:
    pairs = (key.rpartition("#") for key in keys)
    return Q.create([Q(pk=None), *(Q(file__path=path, name=name) for path, _, name in pairs)], Q.OR)


@dataclass(frozen=True)
class View:
    claims: QuerySet[Claim]
    sources: QuerySet[Source]
    files: QuerySet[File]


def view_for(actor: Actor, scope: Scope) -> View:
    in_scope = scope.as_filter(actor)
    rejected = [Claim.Status.WITHDRAWN, Claim.Status.FORGOTTEN]
    snapshots = visible_trees(actor).filter(
        applies_to(actor.readable_brain_ids, scope.repositories, ""), repository__isnull=False
    )
    return View(
        visible_claims(actor).filter(in_scope).exclude(status__in=rejected),
        visible_sources(actor).filter(in_scope),
        File.objects.filter(tree__in=snapshots),
    )


def common_view(brain_id: int) -> View:
    """What every member sees."""
    return View(
        Claim.objects.filter(brain=brain_id, status=Claim.Status.ACTIVE),
        Source.objects.filter(brain=brain_id).exclude(kind=Source.Kind.SESSION),
        File.objects.filter(tree__brain=brain_id, tree__repository__isnull=False),
    )
