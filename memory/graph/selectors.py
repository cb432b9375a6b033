"""Read the nodes and edges in a `View`: the part of the graph that someone may see."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, zip_longest
from operator import or_
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import CharField, F, Func, Q, QuerySet, Value
from django.db.models.functions import Concat

from brains.core.actors import Actor
from brains.core.errors import Invalid, NotFound
from brains.core.scopes import Scope, applies_to
from memory.access import visible_claims, visible_sources, visible_trees
from memory.graph.schemas import EdgeKind, NodeKind, NodeOutput
from memory.links import ids_starting_with, is_id, link_to
from memory.models import Anchor, Citation, Claim, Conflict, Entry, File, Import, Source, Symbol
from memory.search import index
from memory.search.sql import prefer_indexes
from recollect_client._shared.file_kinds import CONVERTED, LANGUAGES, extension_of, is_prose

_LABEL_CHARACTERS = 200
_CHOICES_SHOWN = 8

_CLAIM, _SOURCE, _FILE = NodeKind.CLAIM, NodeKind.SOURCE, NodeKind.FILE
_EXTENSIONS = {*LANGUAGES, *CONVERTED} | set(
    """bash c cc cfg conf cpp cs css csv dart env erb ex exs gradle graphql h hpp ini java json
    jsonl kt lock lua mod php png prisma properties proto ps1 rb scala scss sh sql svelte svg swift
    tf tfvars toml vue xml yaml yml zig""".split()  # noqa: SIM905
)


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


class Edge(NamedTuple):
    start: Node
    kind: EdgeKind
    end: Node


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
    """Return what every member sees. It omits shared sessions, which may turn private again."""
    return View(
        Claim.objects.filter(brain=brain_id, status=Claim.Status.ACTIVE),
        Source.objects.filter(brain=brain_id).exclude(kind=Source.Kind.SESSION),
        File.objects.filter(tree__brain=brain_id, tree__repository__isnull=False),
    )


def find_node(view: View, name: str) -> Node:
    """Return the one node that a name stands for."""
    for candidates in _interpretations(view, name.strip()):
        found = list(describe_nodes(view, candidates))
        if len(found) == 1:
            return found[0]
        if found:
            raise Invalid(f"“{name}” names several nodes. Choose: {', '.join(map(str, found))}.")
    raise NotFound(
        f"No node is called “{name}”. Give a claim's or source's id, a path, a symbol or a "
        "subject. Files and symbols come from `recollect snapshot`."
    )


def describe_nodes(view: View, nodes: Iterable[Node]) -> dict[Node, NodeOutput]:
    """Describe the nodes that are in the view, in the given order."""
    nodes = list(nodes)
    described = {
        node: NodeOutput(
            id=str(node), kind=node.kind, label=label[:_LABEL_CHARACTERS], detail=detail, url=url
        )
        for node, label, detail, url in _details(view, _keys_by_kind(nodes))
    }
    return {node: described[node] for node in nodes if node in described}


def _interpretations(view: View, name: str) -> Iterator[list[Node]]:
    """Yield the nodes that a name may mean, from the most to the least exact."""
    if node := Node.parse(name):
        yield [node]
    yield [Node(NodeKind.CLAIM, name.lower()), Node(NodeKind.SOURCE, name.lower())]
    yield [Node(NodeKind.FILE, name.removeprefix("./"))]
    paths = view.files.filter(path__endswith=f"/{name}").values_list("path", flat=True)
    yield [Node(NodeKind.FILE, path) for path in paths[:_CHOICES_SHOWN]]
    yield [Node(NodeKind.SUBJECT, " ".join(name.casefold().split()))]
    for named in (Q(name=name), Q(name__endswith=f".{name}")):
        symbols = Symbol.objects.filter(named, file__in=view.files)[:_CHOICES_SHOWN]
        rows = symbols.values_list("file__path", "name")
        yield [Node(NodeKind.SYMBOL, "#".join(row)) for row in rows]
    kind, _, prefix = name.rpartition(":")
    if is_id(prefix):
        yield [
            Node(each, str(key))
            for each, visible in ((_CLAIM, view.claims), (_SOURCE, view.sources))
            if kind in ("", each)
            for key in ids_starting_with(visible, prefix)
        ]


def _details(
    view: View, keys: dict[NodeKind, list[str]]
) -> Iterator[tuple[Node, str, str | None, str | None]]:
    """Yield each visible node with its label, detail and address."""
    for claim in view.claims.filter(pk__in=_uuids(keys[NodeKind.CLAIM])).select_related("brain"):
        detail = f"{claim.kind}, {claim.status}"
        yield Node(NodeKind.CLAIM, str(claim.pk)), claim.text, detail, link_to(claim)
    for source in view.sources.filter(pk__in=_uuids(keys[NodeKind.SOURCE])).select_related("brain"):
        # A session's title is its first prompt, which curation may have taken out of recall.
        title = "A session" if source.kind == Source.Kind.SESSION else source.title
        yield Node(NodeKind.SOURCE, str(source.pk)), title, source.kind, link_to(source)
    subjects = view.claims.filter(subject__in=keys[NodeKind.SUBJECT]).exclude(subject="")
    for subject in subjects.values_list("subject", flat=True).distinct():
        yield Node(NodeKind.SUBJECT, subject), subject, None, None
    if keys[NodeKind.SYMBOL]:
        symbols = Symbol.objects.filter(_symbols_named(keys[NodeKind.SYMBOL]), file__in=view.files)
        for path, name, kind, line in symbols.values_list("file__path", "name", "kind", "line"):
            yield Node(NodeKind.SYMBOL, f"{path}#{name}"), name, f"{kind}, {path}:{line}", None
    if paths := keys[NodeKind.FILE]:
        linked = Entry.objects.filter(_linked_to(paths), claim__in=view.claims)
        named = set(chain(*filter(None, linked.values_list("link_keys", flat=True))))
        named -= {index.FILE + name for name in _false_files(view, paths)}
        yield from ((Node(_FILE, p), p, None, None) for p in paths if index.FILE + p in named)
        for file in view.files.filter(path__in=paths).select_related("source__brain"):
            url = link_to(file.source) if file.source else None
            yield Node(_FILE, file.path), file.path, None, url


def _uuids(keys: Iterable[str]) -> Iterator[UUID]:
    for key in keys:
        try:
            yield UUID(key)
        except ValueError:
            continue


class _End(NamedTuple):
    """One end of a relation: its kind of node, and the field that holds the node's key."""

    kind: NodeKind
    field: str
    matching: Callable[[list[str]], Q] | None = None

    def matches(self, keys: list[str]) -> Q:
        return self.matching(keys) if self.matching else Q(**{f"{self.field}__in": keys})


@prefer_indexes()
def edges_at(
    view: View, nodes: Collection[Node] | None, kinds: Collection[EdgeKind], limit: int
) -> tuple[list[Edge], bool]:
    """Return the edges that touch the nodes (all for None), and whether there are more.

    Each relation gives up to `limit` edges, and they are interleaved.
    """
    keys = _keys_by_kind(nodes or ())
    groups = []
    for rows, start, kind, end in _relations(view):
        if kind not in kinds:
            continue
        conditions = [each.matches(keys[each.kind]) for each in (start, end) if keys[each.kind]]
        for condition in [Q()] if nodes is None else conditions:
            fields = (start.field, end.field)
            pairs = rows.filter(condition).order_by(*fields).values_list(*fields).distinct()
            groups.append([_edge(start, kind, end, pair) for pair in pairs[: limit + 1]])
    edges = (edge for edge in chain(*zip_longest(*(g[:limit] for g in groups))) if edge)
    touching = [e for e in edges if nodes is None or e.start in nodes or e.end in nodes]
    false = _false_files(view, {e.end.key for e in touching if e.end.kind is _FILE})
    touching = [e for e in touching if e.end.kind is not _FILE or e.end.key not in false]
    return list(dict.fromkeys(touching)), any(len(group) > limit for group in groups)


def _false_files(view: View, names: Collection[str]) -> set[str]:
    """Return the names, such as `event.id`, that a claim's text only spells like a file's."""
    unsure = {
        name
        for name in names
        if "/" not in name and not is_prose(name) and extension_of(name) not in ("", *_EXTENSIONS)
    }
    if not unsure:
        return unsure
    listed = view.claims.filter(files__overlap=list(unsure)).values_list("files", flat=True)
    known = (view.files, Anchor.objects.filter(claim__in=view.claims))
    paths = (rows.filter(path__in=unsure).values_list("path", flat=True) for rows in known)
    return unsure.difference(*listed, *paths)


def _linked_to(paths: list[str]) -> Q:
    return Q(link_keys__isnull=False, link_keys__overlap=[index.FILE + path for path in paths])


def _edge(start: _End, kind: EdgeKind, end: _End, pair: tuple[Any, ...]) -> Edge:
    start_key, end_key = map(str, pair)
    if end.field == "link_key":
        end_key = end_key.removeprefix(index.FILE)
    return Edge(Node(start.kind, start_key), kind, Node(end.kind, end_key))


def _relations(view: View) -> list[tuple[QuerySet[Any], _End, EdgeKind, _End]]:
    """Return each relation as its rows, its start, its kind of edge and its end."""
    claims, sources, files = view.claims, view.sources, view.files
    file_keys = Func(
        F("link_keys"),
        template="unnest(ARRAY(SELECT t FROM unnest(%(expressions)s) t WHERE t ^@ '%(prefix)s'))",
        prefix=index.FILE,
        output_field=CharField(),
    )
    links = Entry.objects.filter(claim__in=claims).annotate(link_key=file_keys)
    citations = Citation.objects.filter(claim__in=claims, source__in=sources)
    superseded = claims.filter(superseded_by__in=claims)
    conflicts = Conflict.objects.filter(claim__in=claims, other__in=claims)
    documents = files.filter(source__in=sources.filter(kind=Source.Kind.DOCUMENT))
    imports = Import.objects.filter(file__in=files)
    symbol_key = Concat("file__path", Value("#"), "name")
    symbols = Symbol.objects.filter(file__in=files).annotate(key=symbol_key)
    itself, claim, source = _End(_CLAIM, "pk"), _End(_CLAIM, "claim"), _End(_SOURCE, "source")
    file = _End(_FILE, "file__path")
    return [
        (links, claim, EdgeKind.ABOUT, _End(_FILE, "link_key", _linked_to)),
        (claims.exclude(subject=""), itself, EdgeKind.ABOUT, _End(NodeKind.SUBJECT, "subject")),
        (citations, claim, EdgeKind.CITES, source),
        (superseded, _End(_CLAIM, "superseded_by"), EdgeKind.SUPERSEDES, itself),
        (conflicts, claim, EdgeKind.CONFLICTS, _End(_CLAIM, "other")),
        (documents, source, EdgeKind.ABOUT, _End(_FILE, "path")),
        (imports, file, EdgeKind.IMPORTS, _End(_FILE, "target__path")),
        (symbols, file, EdgeKind.DEFINES, _End(NodeKind.SYMBOL, "key", _symbols_named)),
    ]


def _keys_by_kind(nodes: Iterable[Node]) -> dict[NodeKind, list[str]]:
    keys = defaultdict(list)
    for node in nodes:
        keys[node.kind].append(node.key)
    return keys


def _symbols_named(keys: Iterable[str]) -> Q:
    pairs = (key.rpartition("#") for key in keys)
    return reduce(or_, (Q(file__path=path, name=name) for path, _, name in pairs))
