"""Install the team's skills from a hook. While none has changed, a prompt reads one file."""

import json
import os
import time
from typing import TYPE_CHECKING, Any

from recollect_client._hosts.registry import adapter_for
from recollect_client._local.background import start_report
from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.credentials import post_as_agent
from recollect_client._local.workspace import Workspace
from recollect_client._shared.events import Answer, HostEvent, InstalledSkill
from recollect_client._shared.files import log_failure
from recollect_client._skills.store import cached_digests, inventory_path, read_inventory

if TYPE_CHECKING:
    from recollect_client._skills.copies import Copies

# `recollect skills install` holds its copies under this name, until a session there ends.
BY_COMMAND = "command"

_RENEWAL_SECONDS = 3600
_LOCK_SECONDS = 0.4
_MOST_CACHED = 2000
_REQUEST_SECONDS = 15


class SessionSkills:
    def __init__(self, host: str, event: HostEvent) -> None:
        adapter = adapter_for(host)
        assert adapter is not None
        self._host, self._holder = host, event.instance_id or event.session_id
        self._project = os.path.realpath(event.project_folder or event.working_folder)
        self._adapter = adapter
        self._copies: list[dict[str, Any]] = []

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
        return {"skills": {"state": state, "cached": cached_digests()[:_MOST_CACHED]}}

    def is_inside(self, workspace: Workspace) -> bool:
        """Return whether the skills folder stays within the workspace.

        A link to a folder that other projects share would hand them this Brain's skills.
        """
        named = self._adapter.skills_folder(self._project)
        is_in_project = named.startswith(os.path.join(self._project, ""))
        return workspace.relative_path(named if is_in_project else self._project) is not None

    def install(self, manifest: dict[str, Any], answer: Answer) -> Answer:
        try:
            with self._open_copies() as copies:
                self.install_into(copies, manifest)
        except OSError as error:
            log_failure("skills", error)
            return answer._replace(notice=f"The team's skills were not installed. {error}")
        self._copies = copies.describe()
        installed = [
            InstalledSkill(name, bundle["description"], os.path.join(self.folder, name, "SKILL.md"))
            for bundle in manifest["skills"]
            if (name := bundle["name"]) in copies.copies
        ]
        notice = answer.notice
        if copies.blocked:
            notice += f" Your own skills stand in for the team's: {', '.join(copies.blocked)}."
        return Answer(answer.context, notice.strip(), installed, copies.changed)

    def install_into(self, copies: "Copies", manifest: dict[str, Any]) -> None:
        others = self._adapter.other_skills_folders(self._project)
        copies.install(manifest, holder=self._holder, project=self._project, other_folders=others)

    def report(self, connection: Connection) -> None:
        if self._copies:
            start_report(connection, json.dumps({"host": self._host, "copies": self._copies}))

    def release(self) -> None:
        if os.path.exists(inventory_path(self.folder)):
            with self._open_copies() as copies:
                copies.release(self._holder, BY_COMMAND)

    def _open_copies(self) -> "Copies":
        # Few hooks change the copies, and the others should not wait for this import.
        from recollect_client._skills.copies import Copies

        return Copies(self.folder, timeout=_LOCK_SECONDS)


def report_in_background(url: str, brain: str, report: str) -> None:
    """Tell the Brain what a hook has installed. This runs detached, so failures are logged."""
    try:
        connection = environment_connection() or Connection(url, brain)
        post_as_agent(connection, "skills/report", json.loads(report), timeout=_REQUEST_SECONDS)
    except Exception as error:
        log_failure("skills", error)
