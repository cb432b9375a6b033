import json
import re
from pathlib import Path

from recollect_client._hosts.installer import Installer, read_settings
from recollect_client._hosts.opencode.hooks import config_folder
from recollect_client._hosts.package import plugin_folder

_BETWEEN = r"(?:\s|//[^\n]*\n|/\*.*?\*/)*"


class OpenCode(Installer):
    host, title, program = "opencode", "OpenCode", "opencode"

    def settings_files(self) -> list[Path]:
        return [Path(config_folder(), name) for name in ("opencode.json", "opencode.jsonc")]

    def install_steps(self) -> list[list[str]]:
        return [["plugin", "--global", plugin_folder()]]

    def is_installed(self) -> bool:
        return any(_entry() in read_settings(path) for path in self.settings_files())

    def _take_out(self) -> None:
        """OpenCode has no command for this. Editing the text keeps the user's comments."""
        for path in self.settings_files():
            if _entry() in read_settings(path):
                path.write_bytes(without_entry(path.read_bytes().decode(), _entry()).encode())


def without_entry(settings: str, entry: str) -> str:
    item = re.escape(entry)
    for pattern in (
        rf'\s*"plugin"\s*:\s*\[\s*{item}\s*,?\s*\]\s*,()',
        rf',({_BETWEEN}?)\s*"plugin"\s*:\s*\[\s*{item}\s*,?\s*\]',
        rf"[ \t]*{item}({_BETWEEN}),(?:[ \t]*\r?\n)?",
        rf",({_BETWEEN}?)\s*{item}",
        rf"{item}()",
    ):
        settings, count = re.subn(pattern, r"\1", settings, count=1, flags=re.DOTALL)
        if count:
            break
    return settings


def _entry() -> str:
    return json.dumps(plugin_folder(), ensure_ascii=False)
