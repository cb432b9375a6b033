import json
import shutil
from pathlib import Path
from typing import Any

from recollect_client._hosts.claude_code.hooks import home_folder
from recollect_client._hosts.installer import Installer, read_settings
from recollect_client._hosts.package import MARKETPLACE, SELECTOR, host_names, marketplace_folder
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, read_state, remove, write_state

_RULES = host_names("mcp__plugin_recollect_brain__")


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

    def _allow_memory_tools(self) -> None:
        """The host puts a user's own `deny` and `ask` rules before these."""
        settings, path = self._settings(), self.settings_files()[0]
        permissions = settings.setdefault("permissions", {})
        allowed = isinstance(permissions, dict) and permissions.setdefault("allow", [])
        if not (self.is_installed() and isinstance(allowed, list)):
            raise RecollectError(
                "plugin", f"{path} must be JSON in which `permissions.allow` is a list. Mend it."
            )
        if missing := [rule for rule in _RULES if rule not in allowed]:
            write_state(self._added_rules_path, {"rules": sorted({*self._added_rules(), *missing})})
            allowed += missing
            self._write_settings(settings)

    def _remove_added_rules(self) -> None:
        settings, added = self._settings(), self._added_rules()
        match settings:
            case {"permissions": {"allow": list(allowed)} as permissions} if added:
                permissions["allow"] = [rule for rule in allowed if rule not in added]
                if not permissions["allow"]:
                    del permissions["allow"]
                if not permissions:
                    del settings["permissions"]
                self._write_settings(settings)
        remove(self._added_rules_path)

    def _added_rules(self) -> list[str]:
        return list(read_state(self._added_rules_path).get("rules", []))

    @property
    def _added_rules_path(self) -> str:
        return client_path("claude-code-rules.json")

    def _write_settings(self, settings: dict[str, Any]) -> None:
        # In place, since the file may be a link into the user's dotfiles.
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        self.settings_files()[0].write_bytes(f"{text}\n".encode(errors="backslashreplace"))

    def _take_out(self) -> None:
        self._remove_added_rules()
        self._run("plugin", "uninstall", SELECTOR)
        self._run("plugin", "marketplace", "remove", MARKETPLACE)
        shutil.rmtree(Path(home_folder(), "plugins", "cache", MARKETPLACE), ignore_errors=True)

    def _settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_settings(self.settings_files()[0])))
        except (ValueError, TypeError):
            return {}
