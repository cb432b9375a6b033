"""Storing one file of a tree: its text, its outline, or failing those its name.

A source file's outline as passages: one line for each symbol, ending in its line number.

Marking the commits that a later one has undone.
"""

import re
from typing import NamedTuple

from django.db.models import QuerySet

from brains.core.actors import Actor
from brains.core.errors import Invalid, TooLarge
from brains.models import Repository
from memory.claims.outdating import lose_citation
from memory.documents.extraction import TooSlow
from memory.documents.passages import read_file
from memory.models import Claim, File, Passage, Source, Symbol, Tree
from memory.models.sources import REVERTED
from memory.sources.schemas import decoded
from memory.sources.services import draft_source, retire, store_version
from memory.trees.schemas import FileInput, OutlineInput, SymbolInput
from recollect_client._shared.read_guard import refusal_by_name

# Stored in place of a file's digest. No client's can equal one, so the file is sent again.
_TIMED_OUT_ONCE, _TIMED_OUT_TWICE = "timed out once", "timed out twice"

# A bare name would match too easily on its own, so symbols come in runs of about this length.
_PASSAGE_CHARACTERS = 700

_BY_ID = re.compile(r"(?i)\breverts commit ([0-9a-f]{7,64})\b")
_BY_SUBJECT = re.compile(r'(?i)revert:? "(.+)"')
_PULL_REQUEST = re.compile(r" \(#\d+\)$")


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


def passages_of_outline(outline: OutlineInput) -> list[Passage]:
    passages = [_begin(outline.summary, 1)] if outline.summary else []
    # Among the longer text of functions, a constant's few words would be lost.
    values = [each for each in outline.symbols if each.kind == "constant" and "=" in each.signature]
    others = [
        each for each in outline.symbols if each.kind != "constant" or "=" not in each.signature
    ]
    if not values:
        return _add(passages, others)
    return _add(passages, values) + _add([], others)


def _add(passages: list[Passage], symbols: list[SymbolInput]) -> list[Passage]:
    for symbol in symbols:
        text = _describe(symbol)
        if passages and len(passages[-1].text) + len(text) < _PASSAGE_CHARACTERS:
            passages[-1].text += f"\n{text}"
        else:
            passages.append(_begin(text, symbol.line, symbol.name.rpartition(".")[0]))
    return passages


def _begin(text: str, line: int, heading: str = "") -> Passage:
    return Passage(kind=Passage.Kind.OUTLINE, text=text, line=line, heading=heading)


def _describe(symbol: SymbolInput) -> str:
    parts = filter(None, (symbol.signature or symbol.name, symbol.summary))
    return f"{'    ' * ('.' in symbol.name)}{': '.join(parts)} (line {symbol.line})"


def mark_reverted(tree: Tree, *, by_agent: bool) -> None:
    """Retitle them, and send what a rule learned from them to review. A revert can be reverted."""
    passages = Passage.objects.filter(
        source__tree=tree, source__kind=Source.Kind.COMMIT, source__replaced_at=None
    )
    messages: dict[Source, str] = {}
    for passage in passages.select_related("source").order_by("-source__created_at", "position"):
        messages[passage.source] = f"{messages.get(passage.source, '')}{passage.text}\n"

    ids: list[str] = []
    subjects: set[str] = set()
    for commit, message in messages.items():
        subject = _PULL_REQUEST.sub("", message.partition("\n")[0])
        is_reverted = commit.ref.startswith(tuple(ids)) or subject in subjects
        subjects.discard(subject)
        if not is_reverted:
            ids += (named := _BY_ID.findall(message))
            # A squashed pull request names what it reverts only by its subject.
            if not named and (quoted := _BY_SUBJECT.match(subject)):
                subjects.add(_PULL_REQUEST.sub("", quoted[1]))
        if is_reverted != commit.title.endswith(REVERTED):
            commit.title = commit.title.removesuffix(REVERTED) + REVERTED * is_reverted
            commit.save(update_fields=["title"])
            learned = commit.citations.filter(claim__origin=Claim.Proposer.RULE, is_gone=False)
            for citation in learned if is_reverted else ():
                lose_citation(citation, by_agent=by_agent)
