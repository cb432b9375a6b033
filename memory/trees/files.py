"""Storing one file of a tree: its text, its outline, or failing those its name."""

from django.db.models import QuerySet

from brains.actors import Actor
from brains.errors import Invalid, TooLarge
from memory.documents.passages import read_file
from memory.models import File, Passage, Source, Symbol, Tree
from memory.sources.schemas import decoded
from memory.sources.storing import draft_source, retire, store_version
from memory.trees.outlines import passages_of_outline
from memory.trees.schemas import FileInput
from recollect_client._read_guard import refusal_by_name


def store_file(actor: Actor, tree: Tree, given: FileInput) -> File:
    known = tree.files.filter(path=given.path).select_related("source")
    file = next(iter(known), None) or File(tree=tree, path=given.path)
    path = f"{tree.root}/{given.path}" if tree.root else given.path
    refusal = refusal_by_name(path)
    passages, file.skipped = ([], refusal) if refusal else _read(given)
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
            repository=tree.repository,
        )
        if previous and (previous.digest, previous.by_agent) == (source.digest, source.by_agent):
            file.source = previous
        else:
            for passage in passages:
                passage.at = given.modified_at
            store_version(source, passages, previous)
    elif previous:
        retire(previous)

    if file.pk:
        file.symbols.all().delete()
    file.digest, file.specifiers = given.digest, outline.imports if outline else []
    file.save()
    Symbol.objects.bulk_create(
        Symbol(file=file, name=symbol.name, kind=symbol.kind, line=symbol.line)
        for symbol in (outline.symbols if outline else ())
    )
    return file


def remove_files(files: QuerySet[File]) -> None:
    """Every version goes, but for those that claims cite."""
    current = list(Source.objects.filter(file__in=files))
    for source in current:
        retire(source)
        Source.objects.filter(
            tree=source.tree_id, brain=source.brain_id, ref=source.ref, citations=None
        ).delete()
    files.delete()


def _read(given: FileInput) -> tuple[list[Passage], str]:
    if given.outline:
        return passages_of_outline(given.outline), ""
    reason = given.skipped
    if given.content_base64 is not None:
        try:
            return read_file(given.path, decoded(given.content_base64)).passages, ""
        except (Invalid, TooLarge) as error:
            reason = error.message
    if not reason:
        return [], ""
    name = given.path.rpartition("/")[2]
    return [Passage(kind=Passage.Kind.OUTLINE, text=f"{name} is not indexed. {reason}")], reason
