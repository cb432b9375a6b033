"""Store what a tree holds: each file's text, outline or name, and a snapshot's commit messages."""

import pickle
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from brains.core.actors import Actor
from brains.core.errors import Invalid, TooLarge
from brains.models import Repository
from memory.claims.anchors import anchor_to_files
from memory.claims.outdating import mark_citation_gone
from memory.documents.extraction import TooSlow
from memory.documents.passages import passages_of_text, read_file
from memory.learning.documents import learn_from_document
from memory.models import Claim, File, Passage, Source, Symbol, Tree
from memory.models.sources import REVERTED
from memory.search.index import update_link_keys
from memory.sources.schemas import decode_base64
from memory.sources.services import draft_source, retire_source, store_version
from memory.trees.schemas import CommitInput, FileInput, OutlineInput, SymbolInput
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
    timed_out: bool = False
    warnings: Sequence[str] = ()


class ReadFile:
    """A file that is read ahead of the transaction that stores it, as converting may be slow.

    Its text waits compressed, because each of a batch's 500 small files may expand to 10 MiB.
    """

    def __init__(self, given: FileInput) -> None:
        self.given = given
        self._packed = zlib.compress(pickle.dumps(_read(given)), level=1)

    def content(self) -> _Content:
        return _Content(*pickle.loads(zlib.decompress(self._packed)))


def store_file(
    actor: Actor, tree: Tree, read: ReadFile, repository: Repository | None
) -> tuple[File, Sequence[str]]:
    """Store a file and its symbols. Return it, and warnings about how it was read."""
    given = read.given
    known = tree.files.filter(path=given.path).select_related("source")
    file = next(iter(known), None) or File(tree=tree, path=given.path)
    path = f"{tree.root}/{given.path}" if tree.root else given.path
    refusal = refusal_by_name(path)
    content = _Content([], refusal) if refusal else read.content()
    passages, file.skipped, timed_out, warnings = content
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
        versions = Source.objects.filter(tree=source.tree_id, brain=source.brain_id, ref=source.ref)
        versions.filter(citations=None).delete()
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


def store_commits(actor: Actor, tree: Tree, commits: Sequence[CommitInput]) -> int:
    """Store the new commit messages and learn from them. Return how many there were."""
    stored = tree.sources.filter(kind=Source.Kind.COMMIT, replaced_at=None)
    known = {source.ref: source for source in stored.filter(ref__in=[c.id for c in commits])}
    count = 0
    for commit in commits:
        previous, passages = known.get(commit.id), passages_of_text(commit.message)
        if not passages or (previous and previous.by_agent == actor.is_agent):
            continue
        for passage in passages:
            passage.at, passage.speaker, passage.line = commit.at, commit.author, None
        source = known[commit.id] = draft_source(
            actor,
            passages,
            kind=Source.Kind.COMMIT,
            title=f"Commit {commit.id[:7]}",
            ref=commit.id,
            tree=tree,
            repository=tree.repository,
        )
        store_version(source, passages, previous)
        for claim in learn_from_document(source, passages):
            anchor_to_files(claim, commit.paths)
            update_link_keys([claim])
        count += 1
    if count:
        _mark_reverted(tree, by_agent=actor.is_agent)
    return count


def _mark_reverted(tree: Tree, *, by_agent: bool) -> None:
    """Retitle reverted commits, and send what a rule learned from them to review.

    The newest is read first, because a revert can itself be reverted.
    """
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
                mark_citation_gone(citation, by_agent=by_agent)
