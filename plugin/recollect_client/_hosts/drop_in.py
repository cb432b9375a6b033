"""Install the plugin by putting files in a host's folder, and entries in its settings.

These hosts have no command for that, or one that drops the comments from the user's settings.
"""

import os
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from recollect_client._hosts import package
from recollect_client._hosts.installer import BaseInstaller, file_text, has_text
from recollect_client._hosts.jsonc import Keys, SettingsFile
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError


class Setting(NamedTuple):
    """A value in one of the host's JSON files, which is named by its path in the host's folder."""

    file: str
    keys: Keys
    value: Any
    # How many of the keys the user's file had before.
    depth: int = 0


class DropInInstaller(BaseInstaller):
    # What a settings file holds before anything is added, where `{}` will not do.
    blank_settings: ClassVar[dict[str, str]] = {}
    # The value with which the user turns every hook off.
    hooks_switch: Setting | None = None

    @abstractmethod
    def home(self) -> Path:
        """Return the host's folder."""

    @abstractmethod
    def own_files(self) -> dict[str, object]:
        """Return the files that are wholly the plugin's, by path in the host's folder."""

    def own_settings(self) -> list[Setting]:
        """Return what the user's settings must hold. A name that they use already stays theirs."""
        return []

    def settings_files(self) -> list[Path]:
        return [self.home() / name for name in {each.file for each in self.own_settings()}]

    def is_installed(self) -> bool:
        return any(os.path.isfile(self.home() / name) for name in self.own_files())

    def is_present(self) -> bool:
        return super().is_present() or self.is_installed()

    def problem(self) -> str:
        texts = {self.home() / name: file_text(value) for name, value in self.own_files().items()}
        try:
            settings = self._open(wanted := self.own_settings())
            switch = self.hooks_switch
            is_off = switch and self._open([switch])[switch.file].get(switch.keys) is switch.value
        except RecollectError as error:
            return error.message
        stale = [path for path, text in texts.items() if not has_text(path, text)]
        stale += [self.home() / s.file for s in wanted if not settings[s.file].has(s.keys, s.value)]
        if stale:
            return f"The plugin's part of {stale[0]} is missing or old. Run `recollect connect`."
        for file, keys, value, _ in wanted:
            # The user may have added to the entry, such as a variable or a choice of tools.
            is_server = keys[0] == "mcpServers"
            if is_server and settings[file].get((*keys, "args")) != value["args"]:
                return (
                    f"{'.'.join(keys)} in {self.home() / file} is not the plugin's server. "
                    "Rename or remove it, and run `recollect connect`."
                )
        if switch and is_off:
            name = ".".join(switch.keys)
            return f"All hooks are off. Remove {name} from {self.home() / switch.file}."
        return ""

    def _add_plugin(self) -> None:
        own, wanted = self.own_files(), self.own_settings()
        earlier_files, earlier = self._installed()
        settings, added = self._without(earlier, also=wanted), []
        for each in wanted:
            if not (file := settings[each.file]).has(each.keys, each.value):
                added.append(each._replace(depth=file.depth(each.keys)))
                file.add(each.keys, each.value)
        # First, so that an install which fails halfway counts as one, and can be removed.
        for name, value in own.items():
            files.write_private(self.home() / name, file_text(value))
        for file in settings.values():
            file.save()
        files.write_state(self._record_path(), {"files": list(own), "settings": added})
        self._delete([name for name in earlier_files if name not in own])

    def _remove_plugin(self) -> None:
        names, added = self._installed()
        for file in self._without(added, also=[]).values():
            file.save()
        self._delete(names)
        files.remove(self._record_path())

    def _installed(self) -> tuple[list[str], list[Setting]]:
        """Return the files and settings that installing added, perhaps in another version."""
        if record := files.read_state(self._record_path()):
            added = [Setting(file, tuple(keys), *rest) for file, keys, *rest in record["settings"]]
            return record["files"], added
        # The record goes with the data folder, which the user may have deleted.
        return (list(self.own_files()), self.own_settings()) if self.is_installed() else ([], [])

    def _without(self, added: list[Setting], *, also: list[Setting]) -> dict[str, SettingsFile]:
        """Open the files of both lists, and take out what was added."""
        settings = self._open([*added, *also])
        for file, keys, value, depth in reversed(added):
            settings[file].remove(keys, value, keep=depth)
        return settings

    def _open(self, settings: list[Setting]) -> dict[str, SettingsFile]:
        return {
            name: SettingsFile(self.home() / name, self.blank_settings.get(name, "{}"))
            for name in sorted({each.file for each in settings})
        }

    def _delete(self, names: list[str]) -> None:
        """Delete files, and the folders that this leaves empty."""
        for name in names:
            files.remove(str(self.home() / name))
            with suppress(OSError):
                for folder in Path(name).parents[:-1]:
                    (self.home() / folder).rmdir()

    def _record_path(self) -> str:
        return files.client_path(f"{self.host.name}-installed.json")


def skill_files() -> dict[str, object]:
    """Return the plugin's own skills, for a host that passes a skill no arguments."""
    return {
        f"skills/{name}/SKILL.md": text.replace("$ARGUMENTS", "what follows the command.")
        for name, text in package.prefixed_skills().items()
    }
