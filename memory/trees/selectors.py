"""Report what is indexed, and what was skipped."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from brains.core.actors import Actor
from memory.access import visible_sources, visible_trees
from memory.models import File, Passage, Symbol, Tree
from memory.trees import schemas
from recollect_client._shared.file_kinds import extension_of

_EXTENSIONS_SHOWN = 20


def show_stats(actor: Actor, payload: schemas.StatsInput) -> schemas.StatsOutput:
    sources = visible_sources(actor).filter(brain=actor.brain, replaced_at=None)
    paths = sources.exclude(path="").exclude(file__skipped__gt="").values_list("path", flat=True)
    extensions = Counter(extension_of(path) or "(none)" for path in paths)
    return schemas.StatsOutput(
        sources=_counts(sources, "kind"),
        extensions=dict(extensions.most_common(_EXTENSIONS_SHOWN)),
        passages=Passage.objects.filter(source__in=sources).count(),
        trees=_describe_trees(visible_trees(actor).filter(brain=actor.brain), payload.limit),
    )


def excludes_of(tree: Tree) -> list[str]:
    """Return what any member keeps out of a snapshot."""
    globs = tree.repository.exclusions.values_list("glob", flat=True) if tree.repository else ()
    return list(dict.fromkeys(globs))


def _describe_trees(trees: QuerySet[Tree], limit: int) -> list[schemas.TreeOutput]:
    files = File.objects.filter(tree__in=trees)
    totals = _counts(files, "tree")
    indexed = _counts(files.filter(~Q(source=None), skipped=""), "tree")
    symbols = _counts(Symbol.objects.filter(file__tree__in=trees), "file__tree")
    skipped = files.exclude(skipped="")
    reasons = _by_tree(skipped.values_list("tree", "skipped").annotate(Count("pk")))
    number = Window(RowNumber(), partition_by=F("tree"), order_by="path")
    numbered = skipped.annotate(number=number).filter(number__lte=limit)
    named = _by_tree(numbered.order_by("path").values_list("tree", "path", "skipped"))
    return [
        schemas.TreeOutput(
            id=tree.pk,
            name=str(tree),
            repository=tree.repository.key if tree.repository else None,
            folder_key=tree.folder_key or None,
            author=tree.author.username,
            commit=tree.commit or None,
            branch=tree.branch or None,
            finished_at=tree.finished_at,
            excludes=excludes_of(tree),
            files=totals.get(tree.pk, 0),
            indexed=indexed.get(tree.pk, 0),
            symbols=symbols.get(tree.pk, 0),
            reasons=reasons[tree.pk],
            skipped=[schemas.SkippedOutput(path=p, reason=r) for p, r in named[tree.pk].items()],
        )
        for tree in trees.select_related("author", "repository").order_by("root", "repository__key")
    ]


def _counts(rows: QuerySet[Any], field: str) -> dict[Any, int]:
    return dict(rows.order_by().values_list(field).annotate(Count("pk")))


def _by_tree(rows: Iterable[tuple[Any, ...]]) -> dict[UUID, dict[str, Any]]:
    grouped: dict[UUID, dict[str, Any]] = defaultdict(dict)
    for tree, key, value in rows:
        grouped[tree][key] = value
    return grouped
