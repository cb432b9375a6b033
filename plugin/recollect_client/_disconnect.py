"""`recollect disconnect`: undo `connect`. What other folders still need stays."""

import os
import shutil
from argparse import Namespace

from recollect_client._connections import (
    Connection,
    connected_folders,
    environment_connection,
    save_connected_folders,
)
from recollect_client._errors import RecollectError
from recollect_client._flush import flush_connection
from recollect_client._git import folder_and_parents
from recollect_client._hook_tokens import discard_token
from recollect_client._indexing.roots import remembered_roots
from recollect_client._keychain import Credential
from recollect_client._outages import end_outage
from recollect_client._plugin import INSTALLERS
from recollect_client._plugin.package import marketplace_folder
from recollect_client._skills import cache
from recollect_client._skills.pinning import remove_copies
from recollect_client._terminal import show, tell, warn
from recollect_client._workspace import connectable_root, find_workspace


def run(options: Namespace) -> int:
    connected = connected_folders()
    leaving = connected if options.all else _chosen(options.folder, connected)
    staying = {folder: each for folder, each in connected.items() if folder not in leaving}
    unused = set(leaving.values()) - set(staying.values())
    for connection in unused:
        if problem := flush_connection(connection):
            warn(f"Events for {connection} stay queued until you connect again. {problem}")
    if leaving:
        save_connected_folders(staying)
    elif not connected:
        show("No folder is connected.")
    remove_copies(lambda project: not staying or not find_workspace(project))
    for folder, connection in leaving.items():
        show(f"Disconnected {folder} from {connection}. What was captured stays there.")
    for connection in unused:
        _end_credential(connection)
    if staying:
        show("The plugin stays, for the other connected folders. `--all` removes it.")
        return 0
    return 0 if _remove_plugin() else 1


def _chosen(given: str | None, connected: dict[str, Connection]) -> dict[str, Connection]:
    start = os.path.realpath(os.path.expanduser(given or "."))
    for folder in (*folder_and_parents(start), *folder_and_parents(connectable_root(start))):
        if folder in connected:
            if folder not in (start, connectable_root(start)):
                raise RecollectError(
                    "usage", f"This is connected as a part of {folder}. Pass `--folder {folder}`."
                )
            return {folder: connected[folder]}
    if connected and not environment_connection():
        raise RecollectError(
            "usage", f"{start} is not connected. These are: {', '.join(connected)}."
        )
    return {}


def _end_credential(connection: Connection) -> None:
    if any(
        (root.url, root.via) == (connection.url, connection.brain) for root in remembered_roots()
    ):
        show("Its credential stays, for the folders that `recollect index` keeps searchable.")
        return
    if Credential(connection, "agent").end():
        show(f"Revoked this device's token for {connection}.")
    discard_token(connection)
    end_outage(connection)


def _remove_plugin() -> bool:
    went_well = True
    for installer in (each for each in INSTALLERS.values() if each.is_installed()):
        if not installer.is_present():
            warn(f"`{installer.program}` is not on PATH, so its settings still name the plugin.")
            continue
        try:
            installer.uninstall()
            show(f"Removed the {installer.title} plugin.")
        except RecollectError as error:
            went_well = False
            tell(f"{installer.title} still has the plugin. {error}\nThen run this command again.")
    cache.prune(everything=True)
    if went_well:
        shutil.rmtree(marketplace_folder(), ignore_errors=True)
    return went_well
