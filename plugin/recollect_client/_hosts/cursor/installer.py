"""Install the hooks, the MCP server and the skills in Cursor."""

import os
from pathlib import Path
from typing import ClassVar

from recollect_client._hosts import jsonc, package
from recollect_client._hosts.drop_in import DropInInstaller, Setting, skill_files

_HOOK_EVENTS = (
    *("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure", "afterFileEdit"),
    *("afterAgentResponse", "preCompact", "stop", "sessionEnd"),
)


class Installer(DropInInstaller):
    about_permissions = (
        "It asks before it runs a tool, until you allow that tool. This plugin follows Cursor's "
        "documentation, and has not been tested in Cursor."
    )
    blank_settings: ClassVar = {
        "hooks.json": '{\n  "version": 1,\n  "hooks": {}\n}',
        "mcp.json": '{\n  "mcpServers": {}\n}',
    }

    def home(self) -> Path:
        return Path(os.path.expanduser("~/.cursor"))

    def is_present(self) -> bool:
        """Count its folder too, since the editor is seldom on PATH."""
        return super().is_present() or self.home().is_dir()

    def own_files(self) -> dict[str, object]:
        return skill_files()

    def own_settings(self) -> list[Setting]:
        command = package.native_hook_line(self.host.name)
        handler = {"command": command, "timeout": package.HOOK_SECONDS}
        hooks = [
            Setting("hooks.json", ("hooks", name, jsonc.ITEM), handler) for name in _HOOK_EVENTS
        ]
        server = package.mcp_server()
        # A server from the user's settings does not start in the project.
        server["env"][self.host.project_variable] = "${workspaceFolder}"
        return [*hooks, Setting("mcp.json", ("mcpServers", package.PLUGIN), server)]
