"""The interface and port that the web server listens on."""

import errno
import socket
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from config.launcher.errors import LaunchError

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def local_host(self) -> str:
        """The address at which this machine reaches the server."""
        return _LOOPBACK_FOR_WILDCARD.get(self.host, self.host)

    def check_free(self) -> None:
        """Fail before the slow steps of a start. An open port would keep callers waiting."""
        self.listen().close()

    def listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((self.host, self.port))
            listener.listen()
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded.
            listener.close()
            raise LaunchError(self._explain(error)) from error
        return listener

    def ask_health(self, public_url: str, seconds: float = 2) -> tuple[int | None, bytes]:
        """Return the status and body of `/healthz`, with no status if nothing answers."""
        with closing(HTTPConnection(self.local_host, self.port, timeout=seconds)) as connection:
            try:
                # The public name is the one that Django is sure to accept.
                connection.request("GET", "/healthz", headers={"Host": urlsplit(public_url).netloc})
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, HTTPException):
                return None, b""

    def _explain(self, error: Exception) -> str:
        match getattr(error, "errno", None):
            case errno.EADDRINUSE:
                return (
                    f"Port {self.port} on {self.host} is already in use. "
                    "Stop the program that has it, or set RECOLLECT_PORT to a free port."
                )
            case errno.EACCES:
                return f"This user may not listen on port {self.port}. Set RECOLLECT_PORT higher."
            case _:
                return (
                    f"Cannot listen on {self.host!r}: {getattr(error, 'strerror', error)}. "
                    "Set RECOLLECT_HOST to an address of this machine."
                )
