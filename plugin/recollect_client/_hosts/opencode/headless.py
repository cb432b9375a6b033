"""Run OpenCode for `recollect learn`."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from recollect_client._hosts.headless import BaseHeadless, Completion, object_within, sum_tokens
from recollect_client._hosts.payloads import fields_of, object_in, text_of


class Headless(BaseHeadless):
    def _ask(self, material: str, scratch: Path) -> Completion:
        prompt = f"{self._prompt}\nThe schema: {self._schema}"
        agent = {"mode": "primary", "prompt": prompt, "permission": {"*": "deny"}}
        own = object_in(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))
        servers = {name: {"enabled": False} for name in self._servers}
        settings = own | {"share": "disabled", "agent": {"recollect-learn": agent}, "mcp": servers}
        # Without --title, it would ask the model for one.
        arguments = ["run", "--pure", "--agent", "recollect-learn", "--title", "Recollect"]
        output, problem = self._run(
            [*arguments, "--format", "json", *self._model_option],
            scratch,
            material,
            OPENCODE_CONFIG_CONTENT=json.dumps(settings),
            OPENCODE_DB=":memory:",
            OPENCODE_AUTO_SHARE="false",
        )
        text, tokens = "", 0
        for event in map(object_in, output.split("\n")):
            match event:
                case {"type": "text", "part": {"text": str(latest)}}:
                    text = latest
                case {"type": "step_finish", "part": {"tokens": dict(usage)}}:
                    tokens += sum_tokens(usage, "input", "output", "reasoning")
                    tokens += sum_tokens(fields_of(usage, "cache"), "read", "write")
                case {"type": "error", "error": dict(error)}:
                    problem = text_of(fields_of(error, "data"), "message") or json.dumps(error)
        return Completion(object_within(text), tokens, problem)

    @cached_property
    def _servers(self) -> dict[str, Any]:
        """Return its MCP servers, which it would start even though their tools are denied."""
        settings = self._query("debug", "config", "--pure")
        return fields_of(settings, "mcp") if isinstance(settings, dict) else {}
