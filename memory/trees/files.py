"""Store one file of a tree: its text, its outline, or failing those its name."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from brains.core.actors import Actor
from brains.core.errors import Invalid, TooLarge
from brains.models import Repository
from memory.documents.extraction import TooSlow
from memory.documents.passages import read_file
from memory.models import File, Passage, Source, Symbol, Tree
from memory.sources.schemas import decode_base64
from memory.sources.services import draft_source, retire_source, store_version
from memory.trees.schemas import FileInput, OutlineInput, SymbolInput
from recollect_client._shared.read_guard import refusal_by_name

# Stored in place of a file's digest. No client's can equal one, so the file is sent again.
_TIMED_OUT_ONCE, _TIMED_OUT_TWICE = "timed out once", "timed out twice"

# A bare name would match too easily on its own, so symbols come in runs of about this length.
_PASSAGE_CHARACTERS = 700


class _Content(NamedTuple):
    passages: list[Passage]
    skipped: str = ""
    timed_out: bool = False
    warnings: Sequence[str] = ()


def store_file(
    actor: Actor, tree: Tree, given: FileInput, repository: Repository | None
) -> tuple[File, Sequence[str]]:
    """Store a file and its symbols. Return it, and warnings about how it was read."""
    known = tree.files.filter(path=given.path).select_related("source")
    file = next(iter(known), None) or File(tree=tree, path=given.path)
    path = f"{tree.root}/{given.path}" if tree.root else given.path
    refusal = refusal_by_name(path)
    passages, file.skipped, timed_out, warnings = _Content([], refusal) if refusal else _read(given)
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
        retire_source(previous)

    if file.pk:
        file.symbols.all().delete()
    file.digest = _digest_after_timeout(file, given) if timed_out else given.digest
    file.specifiers = outline.imports if outline else []
    file.save()
    Symbol.objects.bulk_create(
        Symbol(file=file, name=symbol.name, kind=symbol.kind, line=symbol.line)
        for symbol in (outline.symbols if outline else ())
    )
    return file, warnings


def remove_files(files: QuerySet[File]) -> None:
    """Delete the files and all their versions, except those that claims cite."""
    for source in Source.objects.filter(file__in=files):
        retire_source(source)
        Source.objects.filter(
            tree=source.tree_id, brain=source.brain_id, ref=source.ref, citations=None
        ).delete()
    files.delete()


def _identity(source: Source) -> tuple[str, bool, int | None]:
    return source.digest, source.by_agent, source.repository_id


def _digest_after_timeout(file: File, given: FileInput) -> str:
    """Return a digest that has the client send the file again, up to three times in all.

    Without that limit, one file would cost every refresh a minute.
    """
    if file.digest == _TIMED_OUT_TWICE:
        return given.digest
    return _TIMED_OUT_TWICE if file.digest == _TIMED_OUT_ONCE else _TIMED_OUT_ONCE


def _read(given: FileInput) -> _Content:
    if given.outline:
        return _Content(_outline_passages(given.outline))
    if given.content_base64 is None:
        return _name_only(given, given.skipped) if given.skipped else _Content([])
    try:
        passages, warnings = read_file(given.path, decode_base64(given.content_base64))
        return _Content(passages, warnings=warnings)
    except (Invalid, TooLarge) as error:
        return _name_only(given, error.message)._replace(timed_out=isinstance(error, TooSlow))


def _name_only(given: FileInput, reason: str) -> _Content:
    text = f"{given.path.rpartition('/')[2]} is not indexed. {reason}"
    return _Content([Passage(kind=Passage.Kind.OUTLINE, text=text)], reason)


def _outline_passages(outline: OutlineInput) -> list[Passage]:
    """Return an outline as passages, with one line for each symbol."""
    summary = Passage(kind=Passage.Kind.OUTLINE, text=outline.summary, line=1)
    passages = [summary] if outline.summary else []
    # Constants go apart: among the longer text of functions, their few words would be lost.
    constants = [s for s in outline.symbols if s.kind == "constant" and "=" in s.signature]
    others = [s for s in outline.symbols if s.kind != "constant" or "=" not in s.signature]
    if not constants:
        return _append_symbols(passages, others)
    return _append_symbols(passages, constants) + _append_symbols([], others)


def _append_symbols(passages: list[Passage], symbols: list[SymbolInput]) -> list[Passage]:
    for symbol in symbols:
        indent = "    " if "." in symbol.name else ""
        parts = filter(None, (symbol.signature or symbol.name, symbol.summary))
        text = f"{indent}{': '.join(parts)} (line {symbol.line})"
        if passages and len(passages[-1].text) + len(text) < _PASSAGE_CHARACTERS:
            passages[-1].text += f"\n{text}"
        else:
            parent = symbol.name.rpartition(".")[0]
            passages.append(
                Passage(kind=Passage.Kind.OUTLINE, text=text, line=symbol.line, heading=parent)
            )
    return passages
