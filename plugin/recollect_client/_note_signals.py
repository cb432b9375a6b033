"""An upload learns that notes wait for a session, and leaves word for its next hook.

A session that only searches or fetches thus gets its notes, without a request for each call.
"""

import os

from recollect_client._connections import Connection
from recollect_client._files import client_path, file_key, remove, write_private


def set_note_signal(connection: Connection, session_id: str, *, waiting: bool) -> None:
    if waiting:
        write_private(_path(connection, session_id), "")
    else:
        remove(_path(connection, session_id))


def take_note_signal(connection: Connection, session_id: str) -> bool:
    try:
        os.remove(_path(connection, session_id))
    except OSError:
        return False
    return True


def _path(connection: Connection, session_id: str) -> str:
    return client_path("notes", file_key(connection.key, session_id))
