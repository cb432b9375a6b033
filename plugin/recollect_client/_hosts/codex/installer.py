"""Install the plugin in Codex, and tell whether its hooks are trusted."""

import sys
import tomllib
from pathlib import Path
from typing import Any

from recollect_client._hosts import package
from recollect_client._hosts.codex.hooks import home_folder
from recollect_client._hosts.installer import BaseInstaller, read_settings
from recollect_client._hosts.package import MARKETPLACE, PLUGIN, SELECTOR
from recollect_client._shared.files import client_path, data_home, read_state, remove, write_state

_HOOK_EVENTS = (*package.CONTEXT_EVENTS, "Stop", "SessionEnd")
_BATCH_FILE = "hooks/codex.cmd"
_LAPSED_TRUST = "codex-trust.json"
# Codex starts an MCP server without any variable that is not listed.
_MCP_VARIABLES = (
    *("RECOLLECT_URL", "RECOLLECT_BRAIN", "RECOLLECT_TOKEN", "RECOLLECT_ENVIRONMENT"),
    "RECOLLECT_AUTOSTART",
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "PYTHON_KEYRING_BACKEND"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "http_proxy", "https_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)


class Installer(BaseInstaller):
    def package_files(self) -> dict[str, object]:
        listing = {"name": PLUGIN, "source": {"source": "local", "path": f"./{PLUGIN}"}}
        parts = {
            "skills": "./skills/",
            "hooks": "./hooks/codex.json",
            "mcpServers": "./codex-mcp.json",
        }
        server = package.mcp_server() | {"env_vars": _MCP_VARIABLES}
        files: dict[str, object] = {
            "../.agents/plugins/marketplace.json": {"name": MARKETPLACE, "plugins": [listing]},
            ".codex-plugin/plugin.json": package.MANIFEST | parts,
            "hooks/codex.json": package.hooks_manifest(self._hook_handlers()),
            "codex-mcp.json": {"mcpServers": {PLUGIN: server}},
        }
        return files | {_BATCH_FILE: self._batch_file()} if sys.platform == "win32" else files

    def settings_files(self) -> list[Path]:
        return [Path(home_folder(), "config.toml")]

    def is_installed(self) -> bool:
        return SELECTOR in self._settings().get("plugins", {})

    def install(self) -> None:
        """Install, and note if trust has lapsed, as it does when any plugin file changes."""
        # Codex refuses a CODEX_HOME that does not exist yet.
        Path(home_folder()).mkdir(parents=True, exist_ok=True)
        before = self._installed_files()
        super().install()
        if before and before != self._installed_files():
            write_state(client_path(_LAPSED_TRUST), {"lapsed": self._trust()})

    def problem(self) -> str:
        if not self._settings()["plugins"][SELECTOR].get("enabled", True):
            return f"The plugin is disabled. Enable it in {self.settings_files()[0]}."
        trust, lapsed = self._trust(), read_state(client_path(_LAPSED_TRUST)).get("lapsed")
        if len(trust) < len(_HOOK_EVENTS) or trust == lapsed:
            return (
                "Codex skips hooks until you trust them. Start `codex`, and trust Recollect's "
                'when it says "Hooks need review", or under /hooks.'
            )
        return ""

    def _add_plugin(self) -> None:
        self._run("plugin", "marketplace", "add", package.marketplace_folder())
        self._run("plugin", "add", SELECTOR)

    def _remove_plugin(self) -> None:
        self._run("plugin", "remove", SELECTOR)
        self._run("plugin", "marketplace", "remove", MARKETPLACE)
        remove(client_path(_LAPSED_TRUST))

    def _hook_handlers(self) -> dict[str, dict[str, Any]]:
        handlers = {event: package.hook_handler(self.host.name) for event in _HOOK_EVENTS}
        handlers["SessionEnd"]["timeout"] = 3  # The most that Codex allows.
        for event in package.CONTEXT_EVENTS:
            # In tokens. The list of skills comes on top of the server's 10,000 bytes.
            handlers[event]["additionalContextLimit"] = 6000
        if sys.platform == "win32":
            # Codex has no POSIX shell there. This form suits both PowerShell and cmd.
            for handler in handlers.values():
                handler["commandWindows"] = f'cmd /d /c call "{package.plugin_path(_BATCH_FILE)}"'
        return handlers

    def _batch_file(self) -> str:
        lines = [
            "chcp 65001 <nul >nul",  # The paths below are UTF-8, and stdin is for the hook.
            f'set "RECOLLECT_HOME={data_home()}"',
            " ".join(f'"{word}"' for word in package.hook_command(self.host.name)),
            "exit /b 0",
        ]
        return "".join(f"@{line}\n" for line in lines).replace("%", "%%")

    def _trust(self) -> dict[str, Any]:
        states = self._settings().get("hooks", {}).get("state", {})
        return {
            key: state
            for key, state in states.items()
            if key.startswith(f"{SELECTOR}:")
            and state.get("trusted_hash")
            and state.get("enabled", True)
        }

    def _installed_files(self) -> dict[Path, bytes]:
        folder = Path(home_folder(), "plugins", "cache", MARKETPLACE, PLUGIN)
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def _settings(self) -> dict[str, Any]:
        try:
            return tomllib.loads(read_settings(self.settings_files()[0]))
        except ValueError:
            return {}
