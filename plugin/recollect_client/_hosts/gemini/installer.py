"""Install the extension in Gemini CLI, with a policy that allows its memory tools."""

from pathlib import Path
from typing import Any

from recollect_client._hosts import package
from recollect_client._hosts.drop_in import Setting
from recollect_client._hosts.gemini.hooks import home_folder
from recollect_client._hosts.gemini_extension import ExtensionInstaller
from recollect_client._hosts.package import PLUGIN
from recollect_client._hosts.payloads import as_json

_TOKEN = "RECOLLECT_TOKEN"


class Installer(ExtensionInstaller):
    hook_events = (
        *("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "PreCompress", "SessionEnd"),
    )
    hooks_switch = Setting("settings.json", ("hooksConfig", "enabled"), False)
    denying_lists = ExtensionInstaller.denying_lists | {"hooks": ("hooksConfig", "disabled")}

    def home(self) -> Path:
        return Path(home_folder())

    def own_files(self) -> dict[str, object]:
        return super().own_files() | {f"policies/{PLUGIN}.toml": _policy()}

    def manifest(self) -> dict[str, object]:
        """Declare the token of a CI run, since an MCP server gets no undeclared secret."""
        server = package.mcp_server()
        server["env"][_TOKEN] = f"${{{_TOKEN}}}"
        purpose = "Only for CI. Leave it empty on a machine that `recollect connect` has paired."
        token = {"name": "Token", "description": purpose, "envVar": _TOKEN}
        return package.MANIFEST | {"mcpServers": {PLUGIN: server}, "settings": [token]}

    def hook_groups(self) -> dict[str, dict[str, Any]]:
        groups = super().hook_groups()
        groups["PreCompress"]["matcher"] = "manual"
        return groups

    def command_file(self, description: str, prompt: str) -> tuple[str, str]:
        # A JSON string is also one of TOML.
        return ".toml", f"description = {as_json(description)}\nprompt = {as_json(prompt)}\n"


def _policy() -> str:
    """Return rules for the user's own folder, since an extension's may allow nothing."""
    lines = [
        "# Written by `recollect connect`. Any rule of yours with a higher priority comes first.",
        "[[rule]]",
        f"mcpName = {as_json(PLUGIN)}",
        f"toolName = {as_json(package.UNPROMPTED_TOOLS)}",
        'decision = "allow"',
        "priority = 0",
    ]
    return "".join(f"{line}\n" for line in lines)
