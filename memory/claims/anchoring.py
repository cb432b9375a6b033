"""Noting which code a claim rests on."""

from collections.abc import Iterator, Sequence

from memory.language.specifics import paths_in
from memory.models import Anchor, Citation, Claim, File, Passage, Source
from memory.sources.events import edited_lines
from recollect_client._anchors import is_comparable
from recollect_client._text import is_cut_mark

_MOST_ANCHORS = 10
_PATH_CHARACTERS = 500


def anchor_to_evidence(claim: Claim, citations: Sequence[Citation]) -> None:
    """To the edits and tracked files that it cites, and to the tracked files that it names."""
    if _is_anchored(claim):
        add_anchors(claim, [anchor for citation in citations for anchor in _anchors_of(citation)])
        anchor_to_files(claim, [*claim.files, *paths_in(claim.text)])


def anchor_to_files(claim: Claim, paths: Sequence[str]) -> None:
    """Only a snapshot can tell a path from a word that looks like one."""
    if paths:
        files = File.objects.filter(tree__repository=claim.repository_id, path__in=paths)
        add_anchors(
            claim,
            [
                Anchor(path=file.path, commit=file.tree.commit, branch=file.tree.branch)
                for file in files.select_related("tree").order_by("path")
            ],
        )


def add_anchors(claim: Claim, anchors: Sequence[Anchor]) -> None:
    if not anchors:
        return
    known = list(claim.anchors.values_list("path", "text"))
    for anchor in anchors:
        is_known = any(path == anchor.path and anchor.text in (text, "") for path, text in known)
        if not is_known and len(known) < _MOST_ANCHORS and len(anchor.path) <= _PATH_CHARACTERS:
            known.append((anchor.path, anchor.text))
            anchor.claim = claim
            anchor.save()


def _is_anchored(claim: Claim) -> bool:
    """A handover lists work in progress, which is expected to change."""
    return claim.repository_id is not None and claim.kind != Claim.Kind.HANDOVER


def _anchors_of(citation: Citation) -> Iterator[Anchor]:
    passage, source = citation.passage, citation.source
    if passage is None or source is None or source.repository_id != citation.claim.repository_id:
        return
    if passage.kind == Passage.Kind.EDIT:
        yield _anchor_of_edit(citation, passage)
    elif source.tree and source.tree.repository_id and source.kind != Source.Kind.COMMIT:
        anchor = Anchor(
            citation=citation,
            path=source.path,
            commit=source.tree.commit,
            branch=source.tree.branch,
        )
        # Converted text and outlines are not what the file itself holds.
        if passage.line and passage.kind != Passage.Kind.OUTLINE and is_comparable(citation.quote):
            anchor.text = citation.quote
            anchor.line = passage.line + passage.text.partition(citation.quote)[0].count("\n")
        yield anchor


def _anchor_of_edit(citation: Citation, edit: Passage) -> Anchor:
    """The quoted lines that it added, less those that the session went on to replace."""
    added = edited_lines(edit)[1]
    later = edit.source.passages.filter(
        kind=Passage.Kind.EDIT, target=edit.target, position__gt=edit.position
    )
    replaced = {line for other in later for line in edited_lines(other)[0]}
    lines = [
        line
        for line in added
        if line.strip() in citation.quote
        and line not in replaced
        and is_comparable(line)
        and not is_cut_mark(line)
    ]
    return Anchor(
        citation=citation,
        path=edit.target,
        commit=edit.commit,
        branch=edit.source.session.branch,
        line=edit.line,
        text="\n".join(lines).strip("\n"),
        whole_lines=edit.line is not None and not any(map(is_cut_mark, added)),
        copies=edit.copies if lines == added else 1,
    )
