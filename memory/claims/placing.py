"""Whether a session's claim belongs to its branch and its folder, or to the whole repository."""

import re
from collections.abc import Sequence

from brains.models import Task
from memory.claims.evidence import Evidence
from memory.folders import is_within
from memory.language.specifics import paths_in
from memory.models import Claim, File, Passage
from recollect_client._file_kinds import LANGUAGES, extension_of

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


def _from_the_root(path: str, draft: Claim, task: Task) -> str:
    """An agent that works in a package may give a path from there."""
    if is_within(path, task.folder):
        return path
    both = (f"{task.folder}/{path}"[:500], path)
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
    if draft.kind in (Claim.Kind.HANDOVER, Claim.Kind.PREFERENCE):
        return False
    edits_code = any(item.passage and item.passage.kind == Passage.Kind.EDIT for item in evidence)
    paths = [*draft.files, *paths_in(draft.text)]
    names_code = any(extension_of(path) in LANGUAGES for path in paths)
    return (
        edits_code or names_code or not (draft.environment or _BEYOND_THE_CODE.search(draft.text))
    )
