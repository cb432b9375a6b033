"""`recollect connect` and `disconnect`: this device's pairing, its folders and the plugin."""

import os
import shutil
from argparse import Namespace

from recollect_client._commands.flush import flush_connection
from recollect_client._commands.skills import remove_copies
from recollect_client._hook import session
from recollect_client._hosts.installer import all_installers, write_package
from recollect_client._hosts.package import marketplace_folder
from recollect_client._indexing.folders import remembered_roots
from recollect_client._local import connections
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import Credential, discard_token, renew_token
from recollect_client._local.git import find_checkout
from recollect_client._local.login import checked_address, default_server, pair
from recollect_client._local.signals import end_outage
from recollect_client._local.workspace import connectable_root, find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, folder_and_parents, open_private
from recollect_client._shared.terminal import show, tell, warn
from recollect_client._skills.store import prune_bundles

_GIT_SECONDS = 30
_CHECKPOINTS_COST = (
    "In an interactive session your agent is asked to save what lasts, unless the Brain has turned "
    "that off. This costs about 1.5 extra short turns a session on your own plan, and each rereads "
    "the session's cached context. `recollect connect --no-checkpoints` turns them off."
)


def connect(options: Namespace) -> int:
    workspace = None if options.url else find_workspace(os.path.expanduser(options.folder or "."))
    if workspace and _is_refused(workspace.connection):
        show(f"{workspace.connection} no longer accepts this device, so it pairs again.")
        _pair(workspace.connection.url, workspace.root, open_browser=not options.no_browser)
    elif workspace:
        show(f"{workspace.root} is connected to {workspace.connection}.")
    else:
        url = checked_address(options.url or default_server("connect"))
        _pair(url, _folder_to_connect(options.folder), open_browser=not options.no_browser)
    if options.checkpoints is not None:
        session.choose_checkpoints(wanted=options.checkpoints)
    succeeded = _install_plugin(options.host)
    show(_about_checkpoints())
    return 0 if succeeded else 1


def disconnect(options: Namespace) -> int:
    """Undo `connect`. What other folders still need stays."""
    connected = connections.connected_folders()
    leaving = connected if options.all else _folder_to_disconnect(options.folder, connected)
    staying = {folder: each for folder, each in connected.items() if folder not in leaving}
    unused = set(leaving.values()) - set(staying.values())
    for connection in unused:
        if problem := flush_connection(connection):
            warn(f"Events for {connection} stay queued until you connect again. {problem}")
    if leaving:
        connections.save_connected_folders(staying)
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


def _is_refused(connection: Connection) -> bool:
    """Return whether the server rejects this device. One that cannot be reached does not."""
    if connection.environment_token:
        return False
    try:
        renew_token(connection)
    except RecollectError as error:
        return error.status in (401, 404) or error.code == "unauthenticated"
    return False


def _about_checkpoints() -> str:
    setting = f"Checkpoints are {session.describe_checkpoints()}."
    if session.wants_checkpoints():
        return f"{setting} {_CHECKPOINTS_COST}"
    is_forced_off = session.checkpoints_by_environment() is False
    remedy = f"Unset {session.SWITCH}" if is_forced_off else "Run `recollect connect --checkpoints`"
    return f"{setting} Agents are not asked to save what lasts. {remedy} to change that."


def _pair(url: str, root: str, *, open_browser: bool) -> None:
    # Find out now, before anyone approves a code, whether the result can be saved.
    connections.connected_folders()
    os.close(open_private(client_path("client.log"), os.O_WRONLY))

    pairing = pair(url, "agent", open_browser=open_browser)
    connection = Connection(url, pairing.brain)
    place = Credential(connection, "agent").replace(pairing.token)
    renew_token(connection)
    end_outage(connection)
    connections.connect_folder(root, connection)
    if checkout := find_checkout(root):
        checkout.find_root_commit(_GIT_SECONDS)

    show(f"Connected {root} to {pairing.brain_name}, as {pairing.username}.\n{place}")
    if pairing.role == "reader":
        show(
            "As a reader you only recall: your sessions are not captured. "
            "To add to this Brain, ask one of its managers for the writer role."
        )
    if os.environ.get("RECOLLECT_TOKEN"):
        warn("RECOLLECT_TOKEN is set, and takes the place of this connection until you unset it.")


def _install_plugin(hosts: list[str] | None) -> bool:
    """Install it in each host, even after one fails. Return whether all took it."""
    write_package()
    installers = {each.host.name: each for each in all_installers()}
    chosen = [installers[name] for name in hosts or installers]
    # A host that keeps its own copy of the plugin would be left with a stale one.
    chosen += [each for each in installers.values() if each not in chosen and each.is_installed()]
    present, succeeded = [each for each in chosen if each.is_present()], True
    if not present or (hosts and present != chosen):
        programs = ", ".join(f"`{each.host.program}`" for each in chosen if each not in present)
        show(f"Not on PATH: {programs}. Once a host is installed, run `recollect connect` again.")
    for installer in present:
        title = installer.host.title
        try:
            installer.install()
        except (RecollectError, OSError) as error:
            succeeded = False
            tell(f"{title} did not take the plugin. {error}\nThen run `recollect connect`.")
            continue
        show(f"Installed the {title} plugin. It takes effect in new sessions.")
        show(f"  {installer.about_permissions}")
        if problem := installer.is_installed() and installer.problem():
            show(f"  {problem}")
    return succeeded


def _folder_to_connect(chosen: str | None) -> str:
    folder = os.path.expanduser(chosen) if chosen else os.getcwd()
    if not os.path.isdir(folder):
        raise RecollectError("configuration", f"{folder} is not a folder. Check --folder.")
    root = connectable_root(folder)
    is_too_wide = root in folder_and_parents(os.path.realpath(os.path.expanduser("~")))
    if is_too_wide and not (chosen and os.path.realpath(folder) == root):
        raise RecollectError(
            "configuration",
            f"Connecting {root} would capture every project in it. Run this in a project's "
            f"folder, or pass `--folder {root}` if you mean it.",
        )
    return root


def _folder_to_disconnect(
    given: str | None, connected: dict[str, Connection]
) -> dict[str, Connection]:
    start = os.path.realpath(os.path.expanduser(given or "."))
    for folder in (*folder_and_parents(start), *folder_and_parents(connectable_root(start))):
        if folder in connected:
            if folder not in (start, connectable_root(start)):
                raise RecollectError(
                    "usage", f"This is connected as a part of {folder}. Pass `--folder {folder}`."
                )
            return {folder: connected[folder]}
    if connected and not connections.environment_connection():
        raise RecollectError(
            "usage", f"{start} is not connected. These are: {', '.join(connected)}."
        )
    return {}


def _end_credential(connection: Connection) -> None:
    if (connection.url, connection.brain) in {(root.url, root.via) for root in remembered_roots()}:
        show("Its credential stays, for the folders that `recollect index` keeps searchable.")
        return
    if Credential(connection, "agent").end():
        show(f"Revoked this device's token for {connection}.")
    discard_token(connection)
    end_outage(connection)


def _remove_plugin() -> bool:
    succeeded = True
    for installer in (each for each in all_installers() if each.is_installed()):
        host = installer.host
        if not installer.is_present():
            warn(f"`{host.program}` is not on PATH, so its settings still name the plugin.")
            continue
        try:
            installer.uninstall()
            show(f"Removed the {host.title} plugin.")
        except (RecollectError, OSError) as error:
            succeeded = False
            tell(f"{host.title} still has the plugin. {error}\nThen run this command again.")
    prune_bundles(everything=True)
    if succeeded:
        shutil.rmtree(marketplace_folder(), ignore_errors=True)
    return succeeded
