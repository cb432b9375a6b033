"""Install the team's skills from a hook. While none has changed, a prompt reads one file."""

import json
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from recollect_client._hosts.registry import adapter_for
from recollect_client._local.background import start_report
from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.credentials import post_as_agent
from recollect_client._local.workspace import Workspace
from recollect_client._shared.events import Answer, HostEvent, InstalledSkill
from recollect_client._shared.files import file_key, log_failure, try_client_lock
from recollect_client._skills import store
from recollect_client._skills.loads import names_loaded
from recollect_client._skills.store import cached_digests, inventory_path, read_inventory

if TYPE_CHECKING:
    from recollect_client._skills.copies import Copies

# `recollect skills install` holds its copies under this name, until a session there ends.
BY_COMMAND = "command"

_RENEWAL_SECONDS = 3600
_LOCK_SECONDS = 0.4
_MOST_CACHED = 2000
_REQUEST_SECONDS = 15
_DOWNLOAD_SECONDS = 300
HOLD_REMEDIES = {
    "not_opted_in": "To allow them on this device, run `recollect skills scripts on`.",
    "not_allowed": "An administrator has turned scripts off for this Brain. Ask its managers.",
}


class SessionSkills:
    def __init__(self, host: str, event: HostEvent) -> None:
        adapter = adapter_for(host)
        assert adapter is not None
        self._host, self._holder = host, event.instance_id or event.session_id
        self._project = os.path.realpath(event.project_folder or event.working_folder)
        self._adapter, self._activities = adapter, event.activities
        self._copies: list[dict[str, Any]] = []
        self._needs_download = False

    @property
    def folder(self) -> str:
        return os.path.realpath(self._adapter.skills_folder(self._project))

    def holdings(self, workspace: Workspace, *, afresh: bool) -> dict[str, Any]:
        """Return the part of a hook's request that asks for changed skills."""
        if not self.is_inside(workspace):
            return {}
        inventory = read_inventory(self.folder)
        # A state of None asks for everything, and "" says that nothing is installed.
        if hold := inventory["holders"].get(self._holder):
            is_due = afresh or hold["at"] < time.time() - _RENEWAL_SECONDS
            state = None if is_due else hold["state"]
        else:
            state = None if inventory["copies"] else ""
        return {"skills": {"state": state, **_what_is_wanted(workspace.connection)}}

    def is_inside(self, workspace: Workspace) -> bool:
        """Return whether the skills folder stays within the workspace.

        A link to a folder that other projects share would hand them this Brain's skills.
        """
        named = self._adapter.skills_folder(self._project)
        is_in_project = named.startswith(os.path.join(self._project, ""))
        return workspace.relative_path(named if is_in_project else self._project) is not None

    def install(self, manifest: dict[str, Any], answer: Answer, connection: Connection) -> Answer:
        try:
            with self._open_copies() as copies:
                self.install_into(copies, manifest, connection)
        except OSError as error:
            log_failure("skills", error)
            return answer._replace(notice=f"The team's skills were not installed. {error}")
        self._copies, self._needs_download = copies.describe(), bool(copies.missing)
        installed = [
            InstalledSkill(name, bundle["description"], os.path.join(self.folder, name, "SKILL.md"))
            for bundle in manifest["skills"]
            if (name := bundle["name"]) in copies.copies
        ]
        notices = [answer.notice, *_notices(copies, store.scripts_choice(connection))]
        notice = " ".join(notices).strip()
        return answer._replace(notice=notice, skills=installed, skills_changed=copies.changed)

    def install_into(
        self, copies: "Copies", manifest: dict[str, Any], connection: Connection
    ) -> None:
        scripts = bool(manifest.get("scripts") and store.scripts_choice(connection))
        copies.install(
            manifest | {"scripts": scripts},
            holder=self._holder,
            project=self._project,
            other_folders=self._adapter.other_skills_folders(self._project),
        )

    def report_of(self, copies: list[dict[str, Any]]) -> dict[str, Any]:
        """Return the arguments of `skills.report`, with the folder's name but not its path."""
        return {
            "host": self._host,
            "copies": copies,
            "folder": os.path.basename(self._project)[:200],
            "folder_key": file_key(self._project),
        }

    def report(self, connection: Connection, session: dict[str, Any]) -> None:
        """Have a detached process report copies and loads, and download what a hook could not."""
        if loaded := names_loaded(self._activities):
            loaded &= read_inventory(self.folder)["copies"].keys()
        if not (self._copies or loaded or self._needs_download):
            return
        work = {"report": self.report_of(self._copies) | {"loaded": sorted(loaded)}}
        if self._needs_download:
            work["download"] = {name: session.get(name) for name in ("repository", "environment")}
        start_report(connection, json.dumps(work))

    def release(self) -> None:
        if os.path.exists(inventory_path(self.folder)):
            with self._open_copies() as copies:
                copies.release(self._holder, BY_COMMAND)

    def _open_copies(self) -> "Copies":
        # Few hooks change the copies, and the others should not wait for this import.
        from recollect_client._skills.copies import Copies

        return Copies(self.folder, timeout=_LOCK_SECONDS)


def download_bundles(
    connection: Connection, sync: Callable[[dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Cache every bundle on offer, and return the manifest. `sync` calls `skills.sync`."""
    received: set[str] = set()
    # A large set comes in several answers.
    while True:
        manifest = sync({"large": True, **_what_is_wanted(connection)})
        new = [b for b in manifest["skills"] if b["files"] and b["digest"] not in received]
        if not new:
            return manifest
        for bundle in new:
            store.bundle_contents(bundle)
            received.add(bundle["digest"])


def report_in_background(url: str, brain: str, work_json: str) -> None:
    """Do what `SessionSkills.report` asked for. This runs detached, so failures are logged."""
    try:
        connection = environment_connection() or Connection(url, brain)
        work = json.loads(work_json)
        post_as_agent(connection, "skills/report", work["report"], timeout=_REQUEST_SECONDS)
        if scope := work.get("download"):
            _download_in_background(connection, scope)
    except Exception as error:
        log_failure("skills", error)


def _download_in_background(connection: Connection, scope: dict[str, Any]) -> None:
    def sync(wanted: dict[str, Any]) -> dict[str, Any]:
        return post_as_agent(connection, "skills/sync", scope | wanted, timeout=_DOWNLOAD_SECONDS)

    with try_client_lock(f"{connection.key}-skills") as is_free:
        if is_free:
            download_bundles(connection, sync)


def _what_is_wanted(connection: Connection) -> dict[str, Any]:
    scripts = {"scripts": True} if store.scripts_choice(connection) else {}
    return {"cached": cached_digests()[:_MOST_CACHED], **scripts}


def _notices(copies: "Copies", wants_scripts: bool | None) -> list[str]:
    """Say which skills were not installed, and why. A user who has opted out is not asked again."""
    notices = []
    if copies.blocked:
        notices.append(f"Your own skills stand in for the team's: {', '.join(copies.blocked)}.")
    if copies.held and wants_scripts is not False:
        names = ", ".join(each["name"] for each in copies.held)
        remedy = HOLD_REMEDIES.get(copies.held[0]["reason"], "")
        notices.append(f"Skills with scripts are held back: {names}. {remedy}")
    if copies.missing:
        notices.append(f"Still downloading, for a later prompt: {', '.join(copies.missing)}.")
    return notices
