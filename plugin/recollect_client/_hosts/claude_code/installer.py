"""Install the plugin in Claude Code, and allow its memory tools."""

import json
import shutil
from pathlib import Path
from typing import Any

from recollect_client._hosts import package
from recollect_client._hosts.claude_code.hooks import home_folder
from recollect_client._hosts.installer import BaseInstaller, read_settings
from recollect_client._hosts.package import MARKETPLACE, PLUGIN, SELECTOR
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, read_state, remove, write_state

_HOOK_EVENTS = (*package.CONTEXT_EVENTS, "PostToolUseFailure", "Stop", "SessionEnd")
_RULES = package.unprompted_tools("mcp__plugin_recollect_brain__")
# Holds the rules that installing added, so that uninstalling removes no others.
_ADDED_RULES = "claude-code-rules.json"


class Installer(BaseInstaller):
    def package_files(self) -> dict[str, object]:
        owner, handler = {"name": "Recollect"}, package.hook_handler(self.host.name)
        listing = {"name": PLUGIN, "source": f"./{PLUGIN}", "description": package.DESCRIPTION}
        return {
            "../.claude-plugin/marketplace.json": {
                "name": MARKETPLACE,
                "description": "Written by `recollect connect` for this machine.",
                "owner": owner,
                "plugins": [listing],
            },
            ".claude-plugin/plugin.json": package.MANIFEST | {"author": owner},
            "hooks/hooks.json": package.hooks_manifest(dict.fromkeys(_HOOK_EVENTS, handler)),
            ".mcp.json": {"mcpServers": {"brain": package.mcp_server()}},
        }

    def settings_files(self) -> list[Path]:
        return [Path(home_folder(), "settings.json")]

    def is_installed(self) -> bool:
        return SELECTOR in (self._settings().get("enabledPlugins") or {})

    def problem(self) -> str:
        settings = self._settings()
        if not settings["enabledPlugins"][SELECTOR]:
            return f"The plugin is disabled. Run `claude plugin enable {SELECTOR}`."
        if settings.get("disableAllHooks"):
            return f"All hooks are off. Remove disableAllHooks from {self.settings_files()[0]}."
        return ""

    def _add_plugin(self) -> None:
        self._run("plugin", "marketplace", "add", package.marketplace_folder())
        self._run("plugin", "install", SELECTOR)
        self._allow_memory_tools()

    def _allow_memory_tools(self) -> None:
        """Add `allow` rules. The host puts a user's own `deny` and `ask` rules before them."""
        settings, path = self._settings(), self.settings_files()[0]
        permissions = settings.setdefault("permissions", {})
        allowed = isinstance(permissions, dict) and permissions.setdefault("allow", [])
        if not (self.is_installed() and isinstance(allowed, list)):
            raise RecollectError(
                "plugin", f"{path} must be JSON in which `permissions.allow` is a list. Mend it."
            )
        if missing := [rule for rule in _RULES if rule not in allowed]:
            added = sorted({*self._added_rules(), *missing})
            write_state(client_path(_ADDED_RULES), {"rules": added})
            allowed += missing
            self._write_settings(settings)

    def _remove_plugin(self) -> None:
        settings, added = self._settings(), self._added_rules()
        match settings:
            case {"permissions": {"allow": list(allowed)} as permissions} if added:
                permissions["allow"] = [rule for rule in allowed if rule not in added]
                if not permissions["allow"]:
                    del permissions["allow"]
                if not permissions:
                    del settings["permissions"]
                self._write_settings(settings)
        remove(client_path(_ADDED_RULES))
        self._run("plugin", "uninstall", SELECTOR)
        self._run("plugin", "marketplace", "remove", MARKETPLACE)
        shutil.rmtree(Path(home_folder(), "plugins", "cache", MARKETPLACE), ignore_errors=True)

    def _added_rules(self) -> list[str]:
        return list(read_state(client_path(_ADDED_RULES)).get("rules", []))

    def _write_settings(self, settings: dict[str, Any]) -> None:
        # In place, since the file may be a link into the user's dotfiles.
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        self.settings_files()[0].write_bytes(f"{text}\n".encode(errors="backslashreplace"))

    def _settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_settings(self.settings_files()[0])))
        except (ValueError, TypeError):
            return {}
