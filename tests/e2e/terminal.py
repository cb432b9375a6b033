"""A host's terminal interface, run in a pseudo-terminal."""

import os
import pty
import re
import signal
import subprocess
import termios
import threading
import time
from contextlib import suppress

from tests.support.server import PATIENCE_SECONDS

_REPEAT_SECONDS = 5
_READING_SECONDS = 1.5
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_].*?(?:\x07|\x1b\\)|[()].|.)", re.DOTALL)
# A program waits for these before it draws: the cursor's position, and the terminal's kind.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


class Terminal:
    def __init__(self, machine, command, folder):
        self._keyboard, screen = pty.openpty()
        termios.tcsetwinsize(screen, (60, 200))
        self._output = bytearray()
        self._process = subprocess.Popen(
            [*machine.launcher, "setsid", "--ctty", *command],
            env=machine.env | {"TERM": "xterm-256color"},
            cwd=folder,
            **dict.fromkeys(("stdin", "stdout", "stderr"), screen),
        )
        os.close(screen)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def has_shown(self, text):
        """White space does not count, since a program may move the cursor in its place."""
        return "".join(text.split()) in "".join(self._text().split())

    def wait_until(self, check):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not check():
            is_waiting = time.monotonic() < deadline and self._process.poll() is None
            assert is_waiting, f"The expected state never came:\n{self._text()[-3000:]}"
            time.sleep(0.05)

    def wait_for(self, text):
        self.wait_until(lambda: self.has_shown(text))

    def read_dialog(self, text):
        """Claude Code discards what is typed in a dialog's first moments, with no sign."""
        self.wait_for(text)
        time.sleep(_READING_SECONDS)

    def press(self, keys):
        os.write(self._keyboard, keys.encode())

    def press_until(self, keys, check):
        """A host drops the keys that come just as it starts, or as a dialog opens."""
        pressed_at = -_REPEAT_SECONDS

        def press_again():
            nonlocal pressed_at
            if not (is_done := check()) and time.monotonic() > pressed_at + _REPEAT_SECONDS:
                pressed_at = time.monotonic()
                self.press(keys)
            return is_done

        self.wait_until(press_again)

    def choose(self, keys, outcome):
        self.press_until(keys, lambda: self.has_shown(outcome))

    def paste(self, text):
        self.press(f"\x1b[200~{text}\x1b[201~")
        self.wait_for(text)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._keyboard)

    def _text(self):
        return _ESCAPES.sub("", self._output.decode(errors="replace"))

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self._output += data
                for question, answer in _ANSWERS.items():
                    if question in data:
                        os.write(self._keyboard, answer)
