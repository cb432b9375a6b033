"""Install the extension in Qwen Code, and allow its memory tools."""

from pathlib import Path

from recollect_client._hosts import jsonc, package
from recollect_client._hosts.drop_in import Setting
from recollect_client._hosts.gemini_extension import ExtensionInstaller
from recollect_client._hosts.payloads import as_json
from recollect_client._hosts.qwen.hooks import home_folder


class Installer(ExtensionInstaller):
    hook_events = (
        *("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
        *("Stop", "SessionEnd"),
    )
    hooks_switch = Setting("settings.json", ("disableAllHooks",), True)

    def home(self) -> Path:
        return Path(home_folder())

    def own_settings(self) -> list[Setting]:
        """Return `allow` rules. The host puts a user's own `deny` and `ask` rules before them."""
        rules = (f"mcp__{package.PLUGIN}__{tool}" for tool in package.UNPROMPTED_TOOLS)
        return [Setting("settings.json", ("permissions", "allow", jsonc.ITEM), r) for r in rules]

    def command_file(self, description: str, prompt: str) -> tuple[str, str]:
        head = f"description: {as_json(description)}\ndisable-model-invocation: true"
        return ".md", f"---\n{head}\n---\n{prompt}"
