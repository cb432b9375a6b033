"""Install the plugin in OpenCode."""

import json
from importlib import resources
from pathlib import Path

from recollect_client._hosts import jsonc, package
from recollect_client._hosts.installer import BaseInstaller, read_settings
from recollect_client._hosts.opencode.hooks import config_folder
from recollect_client._hosts.package import PLUGIN, plugin_folder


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
        for name, text in package.prefixed_skills().items():
            files[f"opencode-skills/{name}/SKILL.md"] = text
        return files

    def settings_files(self) -> list[Path]:
        return [Path(config_folder(), name) for name in ("opencode.json", "opencode.jsonc")]

    def is_installed(self) -> bool:
        return any(_entry() in read_settings(path) for path in self.settings_files())

    def _add_plugin(self) -> None:
        self._run("plugin", "--global", plugin_folder())

    def _remove_plugin(self) -> None:
        """Edit the settings' text, which keeps their comments. OpenCode has no command."""
        for path in self.settings_files():
            if _entry() in read_settings(path):
                settings = jsonc.SettingsFile(path)
                settings.remove(("plugin", jsonc.ITEM), plugin_folder())
                settings.save()


def _entry() -> str:
    return json.dumps(plugin_folder(), ensure_ascii=False)
