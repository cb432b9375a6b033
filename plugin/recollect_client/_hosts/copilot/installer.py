"""Install the hooks, the MCP server and the skills in GitHub Copilot CLI."""

from pathlib import Path
from typing import ClassVar

from recollect_client._hosts import package
from recollect_client._hosts.copilot.hooks import home_folder
from recollect_client._hosts.drop_in import DropInInstaller, Setting, skill_files
from recollect_client._hosts.package import PLUGIN

_HOOK_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "PreCompact"),
    *("Stop", "SessionEnd"),
)


class Installer(DropInInstaller):
    about_permissions = (
        "It asks before a tool saves anything, until you approve that tool for the repository."
    )
    blank_settings: ClassVar = {"mcp-config.json": '{\n  "mcpServers": {}\n}'}
    hooks_switch = Setting("settings.json", ("disableAllHooks",), True)

    def home(self) -> Path:
        return Path(home_folder())

    def own_files(self) -> dict[str, object]:
        name = self.host.name
        # VS Code runs this folder's hooks too, with other tools and without the variable.
        handler = {
            "type": "command",
            "bash": f'[ -z "$COPILOT_CLI" ] || {package.posix_hook_line(name)}',
            "powershell": f"if ($env:COPILOT_CLI) {{ {package.powershell_hook_line(name)} }}",
            "timeoutSec": package.HOOK_SECONDS,
        }
        hooks = {"version": 1, "hooks": {event: [handler] for event in _HOOK_EVENTS}}
        return {f"hooks/{PLUGIN}.json": hooks, **skill_files()}

    def own_settings(self) -> list[Setting]:
        server = {"type": "local", **package.mcp_server(), "tools": ["*"]}
        return [Setting("mcp-config.json", ("mcpServers", PLUGIN), server)]
