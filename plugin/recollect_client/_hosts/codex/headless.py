"""Run Codex for `recollect learn`."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from recollect_client._hosts import headless
from recollect_client._hosts.headless import BaseHeadless, Completion, write_file
from recollect_client._hosts.payloads import as_json, object_in
from recollect_client._shared.errors import RecollectError

_FEATURES = (
    *("hooks", "plugins", "apps", "memories", "shell_tool", "shell_snapshot", "unified_exec"),
    *("view_image", "image_generation", "multi_agent", "goals", "tool_suggest", "sleep_tool"),
    *("browser_use", "computer_use", "code_mode_host", "unbounded_connection_retries"),
)
_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES),
    'web_search="disabled"',
    'approval_policy="never"',
    "notify=[]",
    "agents.enabled=false",
    "tools.update_plan.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "include_environment_context=false",
    "project_doc_max_bytes=0",
)
# Codex takes these tools from its catalogue of models, whatever the settings say.
_NO_MODEL_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "tool_mode": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


class Headless(BaseHeadless):
    def _ask(self, material: str, scratch: Path) -> Completion:
        servers, catalogue = self._installation
        files = {
            "model_instructions_file": write_file(scratch / "prompt.txt", self._prompt),
            "model_catalog_json": write_file(scratch / "models.json", json.dumps(catalogue)),
        }
        # A JSON string is also one of TOML.
        disabled = ",".join(f"{as_json(name)}={{enabled=false}}" for name in servers)
        settings = [f"{name}={as_json(path)}" for name, path in files.items()]
        arguments = [
            *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--json"),
            *("--output-schema", write_file(scratch / "schema.json", self._schema)),
            *_overrides(*_SETTINGS, *settings, f"mcp_servers={{{disabled}}}"),
            *(*self._model_option, "-"),
        ]
        # It would load each skill that the material mentions as $name, so `$` is escaped.
        output, problem = self._run(arguments, scratch, re.sub(r"\$(?=\S)", r"\\u0024", material))
        text, tokens = "", 0
        for event in map(object_in, output.split("\n")):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(t)}}:
                    text = t
                case {"type": "turn.completed", "usage": dict(usage)}:
                    tokens += headless.sum_tokens(usage, "input_tokens", "output_tokens")
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    problem = message
        return Completion(headless.object_within(text), tokens, problem)

    @cached_property
    def _installation(self) -> tuple[list[str], dict[str, Any]]:
        """Return its MCP servers' names, and its catalogue of models without their tools."""
        settings = _overrides(*_SETTINGS)
        listed = self._query("mcp", "list", "--json", *settings)
        match listed, self._query("debug", "models", *settings):
            case list(servers), {"models": list(models)}:
                catalogue = {"models": [model | _NO_MODEL_TOOLS for model in models]}
                return [server["name"] for server in servers], catalogue
        raise RecollectError("host", "Codex did not list its servers and models. Upgrade it.")


def _overrides(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
