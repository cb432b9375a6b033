"""Write the plugin package, install it in a host, and leave the host's settings as found."""

import base64
import json
import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from recollect_client._hosts import package
from recollect_client._hosts.registry import Host, all_hosts
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError

_COMMAND_SECONDS = 180


def all_installers() -> list["BaseInstaller"]:
    return [host.load("installer").Installer(host) for host in all_hosts().values()]


def installed_hosts() -> list[str]:
    """Return the names of the hosts that have the plugin."""
    return [installer.host.name for installer in all_installers() if installer.is_installed()]


def write_package() -> None:
    """Bring the package's folder up to date, file by file, since hosts read it in place."""
    texts = _package_files()
    for path, text in texts.items():
        files.write_private(path, text)
    for folder, _, names in os.walk(package.marketplace_folder()):
        for path in {os.path.join(folder, name) for name in names} - texts.keys():
            os.remove(path)


def package_is_current() -> bool:
    """Return False once the package is damaged, or the client has been moved or upgraded."""
    return all(has_text(Path(path), text) for path, text in _package_files().items())


def has_text(path: Path, text: str) -> bool:
    return os.path.isfile(path) and path.read_text("utf-8", "replace") == text


def _package_files() -> dict[str, str]:
    skills = package.own_skills()
    values: dict[str, object] = {f"skills/{name}/SKILL.md": text for name, text in skills.items()}
    for installer in all_installers():
        values |= installer.package_files()
    return {package.plugin_path(name): file_text(value) for name, value in values.items()}


def file_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2)


class BaseInstaller(ABC):
    # What `recollect connect` says of the host's permission prompts.
    about_permissions = (
        "Recollect's memory tools run there without a permission prompt, unless a rule of yours "
        "says otherwise. That does not include mcp.call."
    )

    def __init__(self, host: Host) -> None:
        self.host = host
        # Among the credentials, since a host's settings may hold keys.
        self._backup_path = files.client_path("credentials", f"{host.name}.settings")

    def package_files(self) -> dict[str, object]:
        """Return this host's files, by path in the plugin's folder, as text or as JSON values."""
        return {}

    @abstractmethod
    def settings_files(self) -> list[Path]:
        """Return the user's files that installing rewrites."""

    @abstractmethod
    def is_installed(self) -> bool:
        """Look for the plugin in the settings. Running the host would write to its folder."""

    @abstractmethod
    def _add_plugin(self) -> None: ...

    @abstractmethod
    def _remove_plugin(self) -> None: ...

    def is_present(self) -> bool:
        """Return whether enough of the host is here to add the plugin, or to remove it."""
        return self.host.is_on_path()

    def problem(self) -> str:
        """Return why an installed plugin's hooks would not run, with the remedy."""
        return ""

    def install(self) -> None:
        # The hosts reformat their settings, and leave empty sections behind when they uninstall.
        earlier, originals = self._restorable_originals(), {}
        for path in self.settings_files():
            if str(path) in earlier:
                originals[str(path)] = earlier[str(path)]
            elif not self.is_installed():
                data = _read(path)
                originals[str(path)] = None if data is None else base64.b64encode(data).decode()
        self._add_plugin()
        backup = {path: [original, _digest(Path(path))] for path, original in originals.items()}
        files.write_state(self._backup_path, {"files": backup})

    def uninstall(self) -> None:
        """Remove the plugin, and restore each settings file that nobody has changed since."""
        originals = self._restorable_originals()
        self._remove_plugin()
        for path, original in originals.items():
            if original is None:
                files.remove(path)
            else:
                Path(path).write_bytes(base64.b64decode(original))
        files.remove(self._backup_path)

    def _run(self, *arguments: str) -> None:
        program = self.host.program
        try:
            result = subprocess.run(
                [shutil.which(program) or program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMMAND_SECONDS,
                # A host reads the settings of the project that it is started in.
                cwd=files.client_path(),
            )
            output = (result.stderr or result.stdout).strip() or f"exit code {result.returncode}"
            problem = output if result.returncode else ""
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = str(error)
        if problem:
            command = shlex.join([program, *arguments])
            raise RecollectError("plugin", f"`{command}` failed: {problem}")

    def _restorable_originals(self) -> dict[str, str | None]:
        """Return the earlier content of each file that is still as installing left it."""
        backup = files.read_state(self._backup_path).get("files", {})
        return {path: old for path, (old, left) in backup.items() if _digest(Path(path)) == left}


def read_settings(path: Path) -> str:
    return (_read(path) or b"").decode("utf-8-sig", "replace")


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if os.path.isfile(path) else None


def _digest(path: Path) -> str:
    return files.digest(_read(path) or b"")
