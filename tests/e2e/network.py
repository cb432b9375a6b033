"""A network namespace with only loopback, so that a real agent host can reach nothing else."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

# Runs inside the namespace. It brings loopback up, then hands out listening sockets: a socket
# stays in the namespace where it was made, whichever process accepts on it.
KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
channel = socket.socket(fileno=0)
channel.send(b"ready")
while port := channel.recv(16):
    with socket.create_server(("127.0.0.1", int(port))) as listener:
        socket.send_fds(channel, [b"listening"], [listener.fileno()])
"""


class LoopbackNetwork:
    """`launcher` is the prefix that runs a command inside."""

    def __init__(self):
        is_root = os.geteuid() == 0
        self._listeners = []
        self._channel, keepers_end = socket.socketpair()
        unshare = ["unshare", "--net", *([] if is_root else ["--map-root-user"])]
        with keepers_end:
            self._keeper = subprocess.Popen(
                [*unshare, sys.executable, "-c", KEEPER], stdin=keepers_end
            )
        assert self._channel.recv(16) == b"ready", "`unshare` could not make a network namespace."
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.launcher = ["nsenter", f"--target={self._keeper.pid}", "--net", *as_user]

    def listen(self, port=0):
        self._channel.send(str(port).encode())
        _, (descriptor,), _, _ = socket.recv_fds(self._channel, 16, 1)
        self._listeners.append(socket.socket(fileno=descriptor))
        return self._listeners[-1]

    def admit(self, port):
        """Make a loopback port of the outside reachable inside, under the same number."""
        _in_background(_relay, self.listen(port), port)

    def close(self):
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self._channel.close()
        self._keeper.wait()


def _relay(listener, port):
    with suppress(OSError):
        while True:
            _in_background(_join, listener.accept()[0], port)


def _join(inside, port):
    with inside, socket.create_connection(("127.0.0.1", port)) as outside:
        answering = _in_background(_copy, outside, inside)
        _copy(inside, outside)
        answering.join()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
