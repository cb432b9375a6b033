"""Finding a node by what someone calls it, and describing nodes."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from django.db.models import Q

from brains.errors import Invalid, NotFound
from memory.graph.edges import false_files, tied_to
from memory.graph.schemas import NodeKind, NodeOutput
from memory.graph.view import Node, View, keys_by_kind, symbols_named
from memory.links import link_to
from memory.models import Entry, Source, Symbol
from memory.recall import ties
from memory.short_ids import ids_starting_with, is_id

_LABEL_CHARACTERS = 200
_CHOICES_SHOWN = 8


def find_node(view: View, name: str) -> Node:
    for candidates in _readings(view, name.strip()):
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
    """Those that are in the view, in the given order."""
    nodes = list(nodes)
    described = {
        node: NodeOutput(
            id=str(node), kind=node.kind, label=label[:_LABEL_CHARACTERS], detail=detail, url=url
        )
        for node, label, detail, url in _details(view, keys_by_kind(nodes))
    }
    return {node: described[node] for node in nodes if node in described}


def _readings(view: View, name: str) -> Iterator[list[Node]]:
    """From the most to the least exact."""
    if node := Node.parse(name):
        yield [node]
    yield [Node(NodeKind.CLAIM, name.lower()), Node(NodeKind.SOURCE, name.lower())]
    yield [Node(NodeKind.FILE, name.removeprefix("./"))]
    paths = view.files.filter(path__endswith=f"/{name}").values_list("path", flat=True)
    yield [Node(NodeKind.FILE, path) for path in paths[:_CHOICES_SHOWN]]
    yield [Node(NodeKind.SUBJECT, " ".join(name.casefold().split()))]
    for named in (Q(name=name), Q(name__endswith=f".{name}")):
        symbols = Symbol.objects.filter(named, file__in=view.files)[:_CHOICES_SHOWN]
        yield [
            Node(NodeKind.SYMBOL, "#".join(row))
            for row in symbols.values_list("file__path", "name")
        ]
    kind, _, prefix = name.rpartition(":")
    if is_id(prefix):
        yield [
            Node(each, str(key))
            for each, rows in ((NodeKind.CLAIM, view.claims), (NodeKind.SOURCE, view.sources))
            if kind in ("", each)
            for key in ids_starting_with(rows, prefix)
        ]


def _details(
    view: View, keys: dict[NodeKind, list[str]]
) -> Iterator[tuple[Node, str, str | None, str | None]]:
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
        symbols = Symbol.objects.filter(symbols_named(keys[NodeKind.SYMBOL]), file__in=view.files)
        for path, name, kind, line in symbols.values_list("file__path", "name", "kind", "line"):
            yield Node(NodeKind.SYMBOL, f"{path}#{name}"), name, f"{kind}, {path}:{line}", None
    if paths := keys[NodeKind.FILE]:
        tied = Entry.objects.filter(tied_to(paths), claim__in=view.claims)
        named = {tie for row in tied.values_list("ties", flat=True) for tie in row or ()}
        named -= {ties.FILE + name for name in false_files(view, paths)}
        yield from (
            (Node(NodeKind.FILE, p), p, None, None) for p in paths if ties.FILE + p in named
        )
        for file in view.files.filter(path__in=paths).select_related("source__brain"):
            yield (
                Node(NodeKind.FILE, file.path),
                file.path,
                None,
                link_to(file.source) if file.source else None,
            )


def _uuids(keys: Iterable[str]) -> Iterator[UUID]:
    for key in keys:
        try:
            yield UUID(key)
        except ValueError:
            continue
