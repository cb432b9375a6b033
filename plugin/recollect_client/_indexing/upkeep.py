"""Keeping a Brain in step with a clone, in the background: its branches, moves and snapshot."""

from recollect_client._callers import Contributor
from recollect_client._files import Lock, log_failure, write_state
from recollect_client._indexing.snapshot import Clone
from recollect_client._workspace import Workspace, find_workspace

_TURN_SECONDS = 60


def keep_up_quietly(folder: str) -> None:
    try:
        workspace = find_workspace(folder)
        if workspace and workspace.checkout:
            with Lock(f"upkeep-{workspace.checkout.clone_id()}", _TURN_SECONDS):
                _keep_up(workspace)
    except Exception as error:
        log_failure("upkeep", error)


def _keep_up(workspace: Workspace) -> None:
    clone = Clone(workspace, Contributor(workspace.connection))
    tips = clone.checkout.tips_of(clone.default)
    # Origin's comes first: a local commit may be an agent's, or be taken back.
    if not (commit := next(filter(None, clone.default_tips), "")):
        return
    known = clone.report(commit)["snapshot"]
    is_all_connected = workspace.root == clone.checkout.root
    if is_all_connected and known not in (None, commit) and not clone.is_behind(commit, known):
        clone.send(clone.open_tree(None), commit, clone.default)
    write_state(clone.checkout.state_path("upkeep"), {"tips": tips})
