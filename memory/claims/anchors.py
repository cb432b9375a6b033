"""Tie a claim to code: the lines that it rests on, and the branch and folder where it holds."""

import re
from collections.abc import Iterator, Sequence

from brains.models import Task
from memory.claims.evidence import Evidence
from memory.language.folders import is_within
from memory.language.specifics import paths_in
from memory.models import Anchor, Citation, Claim, File, Passage, Source, Trait
from memory.models.sources import edited_lines
from recollect_client._shared.anchors import is_comparable
from recollect_client._shared.file_kinds import LANGUAGES, extension_of
from recollect_client._shared.text import is_cut_mark

_MOST_ANCHORS = 10
_PATH_CHARACTERS = 500

# How the team works, and what the machines around the code do.
_BEYOND_THE_CODE = re.compile(
    r"""\b(?:pull\ requests?|prs?|code\ reviews?|reviewers?|approvals?|commit\ (?:message|subject)s?
      | commits|force[- ]push\w*|rebas\w+|squash\w*|branch\ names?|stand-?ups?|on-?call|sprints?
      | tickets?|jira|slack|deploys?|deployments?|releases|(?:mon|tues|wednes|thurs|fri)days?
      | vpn|proxy|firewall|sandbox|laptops?|macos|windows|wsl|apple\ silicon|docker\ desktop
      | staging|ci|runners?\ (?:ha|run|lack)\w*|(?:test|shared|dev)\ (?:database|db|server)
      | disk\ space|keychain|sso)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_EVERYWHERE = re.compile(r"(?i)\b(?:every|all|any) (?:branch|package|folder|service)|\bwhole repo")


def anchor_to_evidence(claim: Claim, citations: Sequence[Citation]) -> None:
    """Anchor a claim to the edits and tracked files that it cites or names."""
    # A handover lists work in progress, which is expected to change.
    if claim.repository_id and claim.kind != Claim.Kind.HANDOVER:
        add_anchors(claim, [anchor for citation in citations for anchor in _anchors_of(citation)])
        anchor_to_files(claim, [*claim.files, *paths_in(claim.text)])


def anchor_to_files(claim: Claim, paths: Sequence[str]) -> None:
    """Anchor a claim to those paths that a snapshot lists. Others may only look like paths."""
    if paths:
        files = File.objects.filter(tree__repository=claim.repository_id, path__in=paths)
        anchors = [
            Anchor(path=file.path, commit=file.tree.commit, branch=file.tree.branch)
            for file in files.select_related("tree").order_by("path")
        ]
        add_anchors(claim, anchors)


def add_anchors(claim: Claim, anchors: Sequence[Anchor]) -> None:
    """Save the anchors that the claim lacks, up to the limit."""
    if not anchors:
        return
    known = list(claim.anchors.values_list("path", "text"))
    for anchor in anchors:
        is_known = any(path == anchor.path and anchor.text in (text, "") for path, text in known)
        if not is_known and len(known) < _MOST_ANCHORS and len(anchor.path) <= _PATH_CHARACTERS:
            known.append((anchor.path, anchor.text))
            anchor.claim = claim
            anchor.save()


def place_claim(draft: Claim, evidence: Sequence[Evidence], task: Task, *, is_now: bool) -> None:
    """Set the branch and folder of a claim about code. `is_now` is false if it is learned later."""
    if task.folder and draft.repository_id:
        draft.files = [_from_the_root(path, draft, task) for path in draft.files]
    if not _is_about_code(draft, evidence):
        return
    if all(is_within(path, task.folder) for path in draft.files):
        draft.folder = draft.folder or task.folder
    if not (draft.standing or (draft.kind == Claim.Kind.CONSTRAINT and not draft.files)):
        # The agent may have left the branch before it saves what it learned there.
        cited = sorted((item.passage for item in evidence if item.passage), key=lambda p: p.pk)
        draft.branch = (task.branch if is_now else "") or (cited[-1].branch if cited else "")


def _anchors_of(citation: Citation) -> Iterator[Anchor]:
    passage, source = citation.passage, citation.source
    if passage is None or source is None or source.repository_id != citation.claim.repository_id:
        return
    if passage.kind == Passage.Kind.EDIT:
        yield _anchor_of_edit(citation, passage)
    elif (tree := source.tree) and tree.repository_id and source.kind != Source.Kind.COMMIT:
        anchor = Anchor(citation=citation, path=source.path, commit=tree.commit, branch=tree.branch)
        # Converted text and outlines are not what the file itself holds.
        if passage.line and passage.kind != Passage.Kind.OUTLINE and is_comparable(citation.quote):
            anchor.text = citation.quote
            anchor.line = passage.line + passage.text.partition(citation.quote)[0].count("\n")
        yield anchor


def _anchor_of_edit(citation: Citation, edit: Passage) -> Anchor:
    """Anchor the quoted lines that an edit added, less those that the session later replaced."""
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


def _from_the_root(path: str, draft: Claim, task: Task) -> str:
    """Return the path from the repository's root. An agent may give it from its own folder."""
    if is_within(path, task.folder):
        return path
    both = (f"{task.folder}/{path}"[:_PATH_CHARACTERS], path)
    touched = Passage.objects.filter(source__session__task=task, target__in=both)
    listed = File.objects.filter(tree__repository=draft.repository_id, path__in=both)
    for rows in (touched.values_list("target", flat=True), listed.values_list("path", flat=True)):
        if known := [each for each in both if each in rows]:
            return known[0]
    # Code seldom lies in the root of a repository that has packages.
    return both[0] if "/" not in path and extension_of(path) in LANGUAGES else path


def _is_about_code(draft: Claim, evidence: Sequence[Evidence]) -> bool:
    if draft.repository_id is None or draft.brain.is_personal or _EVERYWHERE.search(draft.text):
        return False
    if draft.has_trait(Trait.EVERY_BRANCH):
        return False
    edits_code = any(item.passage and item.passage.kind == Passage.Kind.EDIT for item in evidence)
    paths = [*draft.files, *paths_in(draft.text)]
    names_code = any(extension_of(path) in LANGUAGES for path in paths)
    is_beyond_code = draft.environment or _BEYOND_THE_CODE.search(draft.text)
    return edits_code or names_code or not is_beyond_code
