"""What the launcher and the client agree on about starting a local server on demand."""

import os
import socket

AUTOSTART_FILE = "autostart.json"


def is_switched_off() -> bool:
    return os.environ.get("RECOLLECT_AUTOSTART", "").strip().lower() in ("off", "0", "false", "no")


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=0.1).close()
    except OSError as error:
        # A server too busy to accept is not down, nor is one that a sandbox hides.
        return isinstance(error, TimeoutError | PermissionError)
    return True
