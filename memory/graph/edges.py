"""Reading edges: one query for each relation, with both ends inside the view."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from django.db.models import CharField, F, Func, Q, QuerySet, Value
from django.db.models.functions import Concat

from memory.graph.schemas import EdgeKind, NodeKind
from memory.graph.view import Node, View, keys_by_kind, symbols_named
from memory.models import Anchor, Citation, Conflict, Entry, Import, Symbol
from memory.recall import ties
from recollect_client._file_kinds import CONVERTED, LANGUAGES, extension_of, is_prose

_CLAIM, _SOURCE, _FILE = NodeKind.CLAIM, NodeKind.SOURCE, NodeKind.FILE
_EXTENSIONS = {*LANGUAGES, *CONVERTED} | set(
    """bash c cc cfg conf cpp cs css csv dart env erb ex exs gradle graphql h hpp ini java json
    jsonl kt lock lua mod php png prisma properties proto ps1 rb scala scss sh sql svelte svg swift
    tf tfvars toml vue xml yaml yml zig""".split()  # noqa: SIM905
)


class Edge(NamedTuple):
    start: Node
    kind: EdgeKind
    end: Node


class _End(NamedTuple):
    kind: NodeKind
    field: str
    matching: Callable[[list[str]], Q] | None = None

    def holds(self, keys: list[str]) -> Q:
        return self.matching(keys) if self.matching else Q((f"{self.field}__in", keys))


class _Relation(NamedTuple):
    rows: QuerySet[Any]
    start: _End
    kind: EdgeKind
    end: _End


def edges_at(
    view: View, nodes: Collection[Node] | None, kinds: Collection[EdgeKind], limit: int
) -> tuple[list[Edge], bool]:
    """Up to `limit` of each relation, taking turns, and whether there are more. None means all."""
    keys = keys_by_kind(nodes or ())
    groups = []
    for rows, start, kind, end in _relations(view):
        conditions = [each.holds(keys[each.kind]) for each in (start, end) if keys[each.kind]]
        for condition in ([Q()] if nodes is None else conditions) if kind in kinds else ():
            fields = (start.field, end.field)
            pairs = rows.filter(condition).order_by(*fields).values_list(*fields).distinct()
            groups.append([_edge(start, kind, end, pair) for pair in pairs[: limit + 1]])
    edges = (edge for edge in chain(*zip_longest(*(g[:limit] for g in groups))) if edge)
    touching = [e for e in edges if nodes is None or e.start in nodes or e.end in nodes]
    false = false_files(view, {e.end.key for e in touching if e.end.kind is _FILE})
    touching = [e for e in touching if e.end.kind is not _FILE or e.end.key not in false]
    return list(dict.fromkeys(touching)), any(len(group) > limit for group in groups)


def false_files(view: View, names: Collection[str]) -> set[str]:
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


def tied_to(paths: list[str]) -> Q:
    return Q(ties__isnull=False, ties__overlap=[ties.FILE + path for path in paths])


def _edge(start: _End, kind: EdgeKind, end: _End, pair: tuple[Any, ...]) -> Edge:
    start_key, end_key = map(str, pair)
    if end.field == "tie":
        end_key = end_key.removeprefix(ties.FILE)
    return Edge(Node(start.kind, start_key), kind, Node(end.kind, end_key))


def _relations(view: View) -> Iterator[_Relation]:
    claims, sources, files = view.claims, view.sources, view.files
    file_ties = Func(
        F("ties"),
        template=f"unnest(ARRAY(SELECT t FROM unnest(%(expressions)s) t WHERE t ^@ '{ties.FILE}'))",
        output_field=CharField(),
    )
    yield _Relation(
        Entry.objects.filter(claim__in=claims).annotate(tie=file_ties),
        _End(_CLAIM, "claim"),
        EdgeKind.ABOUT,
        _End(_FILE, "tie", tied_to),
    )
    yield _Relation(
        claims.exclude(subject=""),
        _End(_CLAIM, "pk"),
        EdgeKind.ABOUT,
        _End(NodeKind.SUBJECT, "subject"),
    )
    yield _Relation(
        Citation.objects.filter(claim__in=claims, source__in=sources),
        _End(_CLAIM, "claim"),
        EdgeKind.CITES,
        _End(_SOURCE, "source"),
    )
    yield _Relation(
        claims.filter(superseded_by__in=claims),
        _End(_CLAIM, "superseded_by"),
        EdgeKind.SUPERSEDES,
        _End(_CLAIM, "pk"),
    )
    yield _Relation(
        Conflict.objects.filter(claim__in=claims, other__in=claims),
        _End(_CLAIM, "claim"),
        EdgeKind.CONFLICTS,
        _End(_CLAIM, "other"),
    )
    yield _Relation(
        files.filter(source__in=sources.filter(kind="document")),
        _End(_SOURCE, "source"),
        EdgeKind.ABOUT,
        _End(_FILE, "path"),
    )
    yield _Relation(
        Import.objects.filter(file__in=files),
        _End(_FILE, "file__path"),
        EdgeKind.IMPORTS,
        _End(_FILE, "target__path"),
    )
    yield _Relation(
        Symbol.objects.filter(file__in=files).annotate(
            key=Concat("file__path", Value("#"), "name")
        ),
        _End(_FILE, "file__path"),
        EdgeKind.DEFINES,
        _End(NodeKind.SYMBOL, "key", symbols_named),
    )
