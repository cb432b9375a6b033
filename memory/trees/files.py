"""Storing one file of a tree: its text, its outline, or failing those its name."""

from typing import NamedTuple

from django.db.models import QuerySet

from brains.actors import Actor
from brains.errors import Invalid, TooLarge
from brains.models import Repository
from memory.documents.extraction import TooSlow
from memory.documents.passages import read_file
from memory.models import File, Passage, Source, Symbol, Tree
from memory.sources.schemas import decoded
from memory.sources.storing import draft_source, retire, store_version
from memory.trees.outlines import passages_of_outline
from memory.trees.schemas import FileInput
from recollect_client._read_guard import refusal_by_name

# Stored in place of a file's digest. No client's can equal one, so the file is sent again.
_TIMED_OUT_ONCE, _TIMED_OUT_TWICE = "timed out once", "timed out twice"


class _Content(NamedTuple):
    passages: list[Passage]
    skipped: str = ""
    was_too_slow: bool = False
    warnings: tuple[str, ...] = ()


def store_file(
    actor: Actor, tree: Tree, given: FileInput, repository: Repository | None
) -> tuple[File, tuple[str, ...]]:
    """Return the stored file, and what its sender should know of how it was read."""
    known = tree.files.filter(path=given.path).select_related("source")
    file = next(iter(known), None) or File(tree=tree, path=given.path)
    path = f"{tree.root}/{given.path}" if tree.root else given.path
    refusal = refusal_by_name(path)
    passages, file.skipped, was_too_slow, warnings = (
        _Content([], refusal) if refusal else _read(given)
    )
    outline = None if refusal else given.outline

    previous, file.source = file.source, None
    if passages:
        file.source = source = draft_source(
            actor,
            passages,
            kind=Source.Kind.OUTLINE if outline else Source.Kind.DOCUMENT,
            title=path[-300:],
            ref=path[-500:],
            path=path,
            tree=tree,
            repository=repository,
        )
        if previous and _identity(previous) == _identity(source):
            file.source = previous
        else:
            for passage in passages:
                passage.at = given.modified_at
            store_version(source, passages, previous)
    elif previous:
        retire(previous)

    if file.pk:
        file.symbols.all().delete()
    file.digest = _digest_after_timeout(file, given) if was_too_slow else given.digest
    file.specifiers = outline.imports if outline else []
    file.save()
    Symbol.objects.bulk_create(
        Symbol(file=file, name=symbol.name, kind=symbol.kind, line=symbol.line)
        for symbol in (outline.symbols if outline else ())
    )
    return file, warnings


def remove_files(files: QuerySet[File]) -> None:
    """Every version goes, but for those that claims cite."""
    current = list(Source.objects.filter(file__in=files))
    for source in current:
        retire(source)
        Source.objects.filter(
            tree=source.tree_id, brain=source.brain_id, ref=source.ref, citations=None
        ).delete()
    files.delete()


def _identity(source: Source) -> tuple[str, bool, int | None]:
    return source.digest, source.by_agent, source.repository_id


def _digest_after_timeout(file: File, given: FileInput) -> str:
    """The third time is the last, or one file would cost every refresh a minute."""
    if file.digest == _TIMED_OUT_TWICE:
        return given.digest
    return _TIMED_OUT_TWICE if file.digest == _TIMED_OUT_ONCE else _TIMED_OUT_ONCE


def _read(given: FileInput) -> _Content:
    if given.outline:
        return _Content(passages_of_outline(given.outline))
    if given.content_base64 is None:
        return _name_only(given, given.skipped) if given.skipped else _Content([])
    try:
        passages, warnings = read_file(given.path, decoded(given.content_base64))
        return _Content(passages, warnings=tuple(warnings))
    except (Invalid, TooLarge) as error:
        return _name_only(given, error.message)._replace(was_too_slow=isinstance(error, TooSlow))


def _name_only(given: FileInput, reason: str) -> _Content:
    text = f"{given.path.rpartition('/')[2]} is not indexed. {reason}"
    return _Content([Passage(kind=Passage.Kind.OUTLINE, text=text)], reason)
