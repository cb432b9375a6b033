"""`recollect connect`: pair this device, connect a folder and install the hosts' plugin."""

import os

from recollect_client._claude_plugin import install_claude_plugin
from recollect_client._connections import Connection, connect_folder, connected_folders
from recollect_client._credentials import renew_token
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, open_private
from recollect_client._git import find_checkout, folder_and_parents
from recollect_client._keychain import Credential
from recollect_client._outages import end_outage
from recollect_client._pairing import checked_address, pair
from recollect_client._terminal import show, warn
from recollect_client._workspace import connectable_root

_GIT_SECONDS = 30


def connect(url: str, *, folder: str | None, open_browser: bool) -> None:
    url = checked_address(url)
    root = _folder_to_connect(folder)
    # Find out now, before anyone approves a code, whether the result can be saved.
    connected_folders()
    os.close(open_private(client_path("client.log"), os.O_WRONLY))

    pairing = pair(url, "agent", open_browser=open_browser)
    connection = Connection(url, pairing.brain)
    place = Credential(connection, "agent").replace(pairing.token)
    renew_token(connection)
    end_outage(connection)
    connect_folder(root, connection)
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
    print(install_claude_plugin())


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
