import tomllib
from pathlib import Path
from typing import Any

from recollect_client._hosts.codex.hooks import HOOK_EVENTS, home_folder
from recollect_client._hosts.installer import Installer, read_settings
from recollect_client._hosts.package import MARKETPLACE, PLUGIN, SELECTOR, marketplace_folder
from recollect_client._shared.files import client_path, read_state, remove, write_state


class Codex(Installer):
    host, title, program = "codex", "Codex", "codex"

    def settings_files(self) -> list[Path]:
        return [Path(home_folder(), "config.toml")]

    def install_steps(self) -> list[list[str]]:
        return [["plugin", "marketplace", "add", marketplace_folder()], ["plugin", "add", SELECTOR]]

    def is_installed(self) -> bool:
        return SELECTOR in self._settings().get("plugins", {})

    def install(self) -> None:
        """Trust covers the plugin's every file, so it lapses when one of them changes."""
        # Codex refuses a CODEX_HOME that does not exist yet.
        Path(home_folder()).mkdir(parents=True, exist_ok=True)
        before = self._installed_files()
        super().install()
        if before and before != self._installed_files():
            write_state(client_path("codex-trust.json"), {"lapsed": self._trust()})

    def problem(self) -> str:
        if not self._settings()["plugins"][SELECTOR].get("enabled", True):
            return f"The plugin is disabled. Enable it in {self.settings_files()[0]}."
        trust, lapsed = self._trust(), read_state(client_path("codex-trust.json")).get("lapsed")
        if len(trust) < len(HOOK_EVENTS) or trust == lapsed:
            return (
                "Codex skips hooks until you trust them. Start `codex`, and trust Recollect's "
                'when it says "Hooks need review", or under /hooks.'
            )
        return ""

    def _take_out(self) -> None:
        self._run("plugin", "remove", SELECTOR)
        self._run("plugin", "marketplace", "remove", MARKETPLACE)
        remove(client_path("codex-trust.json"))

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
