"""Mark recalled claims whose code differs in the user's own checkout. No file is sent."""

import os
from contextlib import suppress
from typing import Any

from recollect_client._local.commits import Git
from recollect_client._local.workspace import Workspace
from recollect_client._shared.anchors import OUTDATED_MARK, still_holds
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.text import decode_unicode

_GIT_SECONDS = 0.3


def mark_outdated(answer: dict[str, Any], workspace: Workspace, *, in_scope: bool = False) -> None:
    """Change the `items` and `context` of a recall or a hook's answer in place.

    `in_scope` says that all of them belong to this checkout's repository, whatever it is called.
    """
    own = workspace.describe_repository(refresh=False)
    names = {own.get("repository"), *own.get("aliases", ()), *own.get("formerly", ())} - {None}
    branches = (None, workspace.checkout and workspace.checkout.branch())
    guard = ReadGuard()
    for item in answer["items"]:
        is_here = (in_scope or item.get("repository") in names) and item.get("branch") in branches
        anchors = item.get("anchors", ()) if is_here else ()
        if not all(_holds(anchor, workspace, guard) for anchor in anchors):
            item["possibly_outdated"] = True
            answer["context"] = _marked(answer["context"], item["id"])


def _holds(anchor: dict[str, Any], workspace: Workspace, guard: ReadGuard) -> bool:
    """Return whether the anchor's code is still there. What cannot be checked counts as there."""
    path = os.path.join(workspace.root, anchor["path"])
    if workspace.relative_path(path) is None:
        return True
    if not os.path.exists(path):
        # This checkout may have renamed it since, which the Brain may not know.
        git, renames = Git(workspace.root, timeout=_GIT_SECONDS), {}
        with suppress(RecollectError):
            renames = git.renames(anchor.get("commit") or "HEAD")
        if anchor["path"] not in renames:
            return False
        path = os.path.join(workspace.root, renames[anchor["path"]])
    with suppress(RecollectError):
        return not anchor["text"] or still_holds(anchor, decode_unicode(guard.read(path)) or "")
    return True


def _marked(context: str, claim_id: str) -> str:
    """Add the mark to the claim's line of the context."""
    # An item's own text is indented, so a line that begins with a dash is the server's.
    return "\n".join(
        line + OUTDATED_MARK * (line.startswith("- ") and line.endswith(f"/c/{claim_id[:8]}"))
        for line in context.split("\n")
    )
