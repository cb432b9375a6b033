"""Installing through a host's own commands, and leaving its settings as they were found."""

import base64
import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, digest, read_state, remove, write_state

_COMMAND_SECONDS = 180


class Installer(ABC):
    host: str
    title: str
    program: str

    @abstractmethod
    def settings_files(self) -> list[Path]:
        """The user's files that installing rewrites."""

    @abstractmethod
    def install_steps(self) -> list[list[str]]: ...

    @abstractmethod
    def is_installed(self) -> bool:
        """Read from the settings, since running the host would write to its folder."""

    @abstractmethod
    def _take_out(self) -> None: ...

    def problem(self) -> str:
        """Why an installed plugin's hooks would not run, with the remedy."""
        return ""

    def _allow_memory_tools(self) -> None:  # noqa: B027
        """Add the permission rules, in a host whose plugins cannot bring their own."""

    def is_present(self) -> bool:
        return shutil.which(self.program) is not None

    def install(self) -> None:
        # The hosts reformat their settings, and leave empty sections behind when they uninstall.
        earlier, originals = self._untouched_originals(), {}
        for path in self.settings_files():
            if str(path) in earlier:
                originals[str(path)] = earlier[str(path)]
            elif not self.is_installed():
                data = _read(path)
                originals[str(path)] = None if data is None else base64.b64encode(data).decode()
        for step in self.install_steps():
            self._run(*step)
        self._allow_memory_tools()
        files = {path: [original, _digest(Path(path))] for path, original in originals.items()}
        write_state(self._record, {"files": files})

    def uninstall(self) -> None:
        """A file that has changed since installing keeps those changes, and its new layout."""
        originals = self._untouched_originals()
        self._take_out()
        for path, original in originals.items():
            if original is None:
                remove(path)
            else:
                Path(path).write_bytes(base64.b64decode(original))
        remove(self._record)

    def _run(self, *arguments: str) -> None:
        command = [self.program, *arguments]
        try:
            result = subprocess.run(
                [shutil.which(self.program) or self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMMAND_SECONDS,
                # A host reads the settings of the project that it is started in.
                cwd=client_path(),
            )
            output = (result.stderr or result.stdout).strip() or f"exit code {result.returncode}"
            problem = output if result.returncode else ""
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = str(error)
        if problem:
            raise RecollectError("plugin", f"`{shlex.join(command)}` failed: {problem}")

    def _untouched_originals(self) -> dict[str, str | None]:
        files = read_state(self._record).get("files", {})
        return {path: old for path, (old, left) in files.items() if _digest(Path(path)) == left}

    @property
    def _record(self) -> str:
        # Among the credentials, since a host's settings may hold keys.
        return client_path("credentials", f"{self.host}.settings")


def read_settings(path: Path) -> str:
    return (_read(path) or b"").decode("utf-8-sig", "replace")


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if os.path.isfile(path) else None


def _digest(path: Path) -> str:
    return digest(_read(path) or b"")
