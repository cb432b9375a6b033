import json
import shutil
from pathlib import Path
from typing import Any

from recollect_client._hosts.claude_code import home_folder
from recollect_client._plugin.installer import Installer, read_settings
from recollect_client._plugin.package import MARKETPLACE, SELECTOR, marketplace_folder


class ClaudeCode(Installer):
    host, title, program = "claude-code", "Claude Code", "claude"

    def settings_files(self) -> list[Path]:
        return [Path(home_folder(), "settings.json")]

    def install_steps(self) -> list[list[str]]:
        return [
            ["plugin", "marketplace", "add", marketplace_folder()],
            ["plugin", "install", SELECTOR],
        ]

    def is_installed(self) -> bool:
        return SELECTOR in (self._settings().get("enabledPlugins") or {})

    def problem(self) -> str:
        settings = self._settings()
        if not settings["enabledPlugins"][SELECTOR]:
            return f"The plugin is disabled. Run `claude plugin enable {SELECTOR}`."
        if settings.get("disableAllHooks"):
            return f"All hooks are off. Remove disableAllHooks from {self.settings_files()[0]}."
        return ""

    def _take_out(self) -> None:
        self._run("plugin", "uninstall", SELECTOR)
        self._run("plugin", "marketplace", "remove", MARKETPLACE)
        shutil.rmtree(Path(home_folder(), "plugins", "cache", MARKETPLACE), ignore_errors=True)

    def _settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_settings(self.settings_files()[0])))
        except (ValueError, TypeError):
            return {}
