"""The connected folder that an agent works in. Nothing outside one is ever captured."""

import os
from typing import Any, NamedTuple

from recollect_client._local import connections
from recollect_client._local.connections import Connection
from recollect_client._local.git import Checkout, find_checkout
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import file_key, folder_and_parents
from recollect_client._shared.text import clean_json

# A folder with one of these is a project of its own within the repository.
_PACKAGE_FILES = (
    *("AGENTS.md", "CLAUDE.md", "package.json", "pyproject.toml", "setup.py", "go.mod"),
    *("Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json"),
    *("mix.exs", "pubspec.yaml", "Package.swift"),
)


class Workspace(NamedTuple):
    connection: Connection
    root: str
    working_folder: str
    checkout: Checkout | None
    # Folders that are connected to other Brains, and may lie inside `root`.
    foreign_folders: frozenset[str]
    project_folder: str | None = None

    @property
    def environment(self) -> str | None:
        return os.environ.get("RECOLLECT_ENVIRONMENT", "").strip()[:60] or None

    def describe_session(self, host: str, session_id: str, *, refresh: bool) -> dict[str, Any]:
        """Return the `session` of a request to the server."""
        session = {"host": host, "id": session_id, **self.describe_repository(refresh=refresh)}
        more = {"environment": self.environment}
        if self.checkout:
            session |= {"unmerged": True} if self.checkout.is_on_unmerged_branch() else {}
            more |= {"branch": self.checkout.branch(), "folder": self._package_folder()}
        return dict(clean_json(session | {name: value for name, value in more.items() if value}))

    def _package_folder(self) -> str | None:
        """Return the package of a monorepo in which the session began, if it did in one."""
        start = os.path.realpath(self.project_folder or self.working_folder)
        for folder in folder_and_parents(start):
            if len(folder) <= len(self.root):
                break
            if any(os.path.exists(os.path.join(folder, name)) for name in _PACKAGE_FILES):
                return self.relative_path(folder)
        return None

    def checkout_key(self) -> str:
        """Return what sessions in this very folder share, where it has no remote and no commit."""
        try:
            status = os.stat(self.root)
        except OSError:
            return ""
        return file_key(self.root, str(status.st_dev), str(status.st_ino))

    def relative_path(self, path: str) -> str | None:
        """Return the path from the root with forward slashes, or None if it leads outside."""
        real_path = os.path.realpath(os.path.join(self.working_folder, os.path.expanduser(path)))
        for folder in folder_and_parents(real_path):
            if folder == self.root:
                return os.path.relpath(real_path, folder).replace(os.sep, "/")
            if folder in self.foreign_folders:
                break
        return None

    def describe_repository(self, *, refresh: bool) -> dict[str, Any]:
        """Return the repository's names. Git runs only on `refresh`, or at first sight."""
        if not self.checkout:
            return {}
        remotes, former = self.checkout.remotes()
        commit = self.checkout.root_commit()
        if refresh or (commit is None and not remotes):
            commit = self.checkout.find_root_commit()
        names = [name for name in (*remotes, commit and f"root:{commit}") if name]
        fields = {"repository": next(iter(names), None), "aliases": names[1:], "formerly": former}
        return {name: value for name, value in fields.items() if value}


def find_workspace(working_folder: str, project_folder: str | None = None) -> Workspace | None:
    """Return the workspace that holds `working_folder`, if it is connected.

    When the environment configures the client, `project_folder`, where the session began, is the
    one connected folder.
    """
    working_folder = os.path.realpath(working_folder)
    if connection := connections.environment_connection():
        folders = {connectable_root(project_folder or working_folder): connection}
    else:
        folders = connections.connected_folders()
    checkout = find_checkout(working_folder)
    for folder in folder_and_parents(working_folder):
        connection = folders.get(folder)
        if not connection and checkout and folder == checkout.root:
            # A worktree is connected if the checkout that it was made from is.
            inherited = map(folders.get, folder_and_parents(checkout.main_root))
            connection = next(filter(None, inherited), None)
        if connection:
            # Paths start at the repository, unless only a part of it is connected.
            root = max(folder, checkout.root, key=len) if checkout else folder
            foreign = frozenset(path for path, other in folders.items() if other != connection)
            return Workspace(connection, root, working_folder, checkout, foreign, project_folder)
    return None


def require_workspace(folder: str) -> Workspace:
    if not (workspace := find_workspace(folder)):
        message = "This folder is not connected to a Brain. `recollect connect URL` connects it."
        raise RecollectError("not_connected", message)
    return workspace


def connectable_root(folder: str) -> str:
    """Return the folder that connecting `folder` connects: its repository's, if it has one."""
    folder = os.path.realpath(folder)
    checkout = find_checkout(folder)
    return checkout.main_root if checkout else folder
