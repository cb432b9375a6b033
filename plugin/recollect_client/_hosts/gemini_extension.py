"""The extension that Gemini CLI and its fork Qwen Code load from their `extensions` folder."""

import re
import sys
from abc import abstractmethod
from contextlib import suppress
from typing import Any, ClassVar

from recollect_client._hosts import package
from recollect_client._hosts.drop_in import DropInInstaller
from recollect_client._hosts.jsonc import Keys, SettingsFile
from recollect_client._hosts.package import PLUGIN
from recollect_client._hosts.payloads import strings
from recollect_client._shared.errors import RecollectError


class ExtensionInstaller(DropInInstaller):
    hook_events: tuple[str, ...]
    # The settings that turn a part of the plugin off by its name.
    denying_lists: ClassVar[dict[str, Keys]] = {"tools": ("mcp", "excluded")}

    @abstractmethod
    def command_file(self, description: str, prompt: str) -> tuple[str, str]:
        """Return the suffix and the text of a slash command's file."""

    def manifest(self) -> dict[str, object]:
        return package.MANIFEST | {"mcpServers": {PLUGIN: package.mcp_server()}}

    def hook_groups(self) -> dict[str, dict[str, Any]]:
        """Return the group that holds each event's handler."""
        command, timeout = package.native_hook_line(self.host.name), package.HOOK_SECONDS * 1000
        handler = {"type": "command", "name": PLUGIN, "command": command, "timeout": timeout}
        if sys.platform == "win32":
            handler["shell"] = "powershell"
        return {event: {"hooks": [handler]} for event in self.hook_events}

    def own_files(self) -> dict[str, object]:
        hooks = {event: [group] for event, group in self.hook_groups().items()}
        files: dict[str, object] = {
            f"{self.host.name}-extension.json": self.manifest(),
            "hooks/hooks.json": {"hooks": hooks},
        }
        for name, text in package.prefixed_skills().items():
            if "\ndisable-model-invocation: true\n" in text:
                command = name.removeprefix(f"{PLUGIN}-")
                suffix, definition = self._as_command(command, text)
                files[f"commands/{PLUGIN}/{command}{suffix}"] = definition
            else:
                files[f"skills/{name}/SKILL.md"] = text
        return {f"extensions/{PLUGIN}/{name}": value for name, value in files.items()}

    def problem(self) -> str:
        scopes = []
        with suppress(RecollectError):
            choices = SettingsFile(self.home() / "extensions" / "extension-enablement.json")
            scopes = strings([choices.get((PLUGIN, "overrides"))])
        if scopes and scopes[-1].startswith("!"):
            remedy = f"Run `{self.host.program} extensions enable {PLUGIN}`."
            return f"The extension is disabled in {scopes[-1][1:]}. {remedy}"
        return super().problem() or self._blocking_list()

    def _blocking_list(self) -> str:
        """Return the remedy if a list in the user's settings keeps the tools or the hooks out."""
        path = self.home() / "settings.json"
        settings = SettingsFile(path)
        allowed = strings([settings.get(("mcp", "allowed"))])
        if allowed and PLUGIN not in allowed:
            return f'Its tools are off. Add "{PLUGIN}" to mcp.allowed in {path}.'
        for part, keys in self.denying_lists.items():
            if PLUGIN in strings([settings.get(keys)]):
                return f'Its {part} are off. Remove "{PLUGIN}" from {".".join(keys)} in {path}.'
        return ""

    def _as_command(self, name: str, skill: str) -> tuple[str, str]:
        """Turn a skill into a command. Its prompt repeats what was typed, for the hooks."""
        _, head, body = skill.split("---\n", 2)
        (description,) = re.findall(r"(?m)^description: (.*)", head)
        body = body.replace("$ARGUMENTS", "what follows the command above.")
        prompt = f"/{PLUGIN}:{name} {{{{args}}}}\n<recollect-command>{body}</recollect-command>\n"
        return self.command_file(description, prompt)
