"""Install the plugin in OpenCode."""

import json
import re
from importlib import resources
from pathlib import Path

from recollect_client._hosts import package
from recollect_client._hosts.installer import BaseInstaller, read_settings
from recollect_client._hosts.opencode.hooks import config_folder
from recollect_client._hosts.package import PLUGIN, plugin_folder

# White space and comments.
_BETWEEN = r"(?:\s|//[^\n]*\n|/\*.*?\*/)*"


class Installer(BaseInstaller):
    def package_files(self) -> dict[str, object]:
        module = {"type": "module", "exports": {"./server": "./opencode.js"}}
        server = package.mcp_server()
        files: dict[str, object] = {
            "package.json": package.MANIFEST | module,
            "opencode.js": resources.files(__package__).joinpath("plugin.js").read_text("utf-8"),
            "client.json": {
                "hook": package.hook_command(self.host.name),
                "mcp": [server["command"], *server["args"]],
                "environment": server["env"],
                "unprompted": package.unprompted_tools(f"{PLUGIN}_"),
            },
        }
        # OpenCode has one namespace for all skills.
        for name, text in package.own_skills().items():
            prefixed = f"{PLUGIN}-{name.removeprefix(f'{PLUGIN}-')}"
            renamed = text.replace(f"name: {name}\n", f"name: {prefixed}\n", 1)
            files[f"opencode-skills/{prefixed}/SKILL.md"] = renamed
        return files

    def settings_files(self) -> list[Path]:
        return [Path(config_folder(), name) for name in ("opencode.json", "opencode.jsonc")]

    def install_steps(self) -> list[list[str]]:
        return [["plugin", "--global", plugin_folder()]]

    def is_installed(self) -> bool:
        return any(_entry() in read_settings(path) for path in self.settings_files())

    def _remove_plugin(self) -> None:
        """Edit the settings' text, which keeps their comments. OpenCode has no command."""
        for path in self.settings_files():
            if _entry() in read_settings(path):
                path.write_bytes(without_entry(path.read_bytes().decode(), _entry()).encode())


def without_entry(settings: str, entry: str) -> str:
    """Remove an item of the `plugin` list from JSONC text, and the list if it was alone."""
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
