"""Run Claude Code for `recollect learn`."""

from pathlib import Path

from recollect_client._hosts import headless
from recollect_client._hosts.headless import BaseHeadless, Completion
from recollect_client._hosts.payloads import fields_of, text_of

_TOKEN_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


class Headless(BaseHeadless):
    def _ask(self, material: str, scratch: Path) -> Completion:
        arguments = [
            *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config"),
            *("--no-session-persistence", "--output-format", "json"),
            *("--system-prompt-file", headless.write_file(scratch / "prompt.txt", self._prompt)),
            *("--json-schema", self._schema, *self._model_option),
        ]
        # Even without tools, it would read each file that the material mentions as @path.
        output, problem = self._run(
            arguments, scratch, material, CLAUDE_CODE_DISABLE_ATTACHMENTS="1"
        )
        # With `verbose` in the user's settings, the result is the last of a list of messages.
        messages = headless.json_in(output)
        last = messages[-1] if isinstance(messages, list) and messages else messages
        result = last if isinstance(last, dict) else {}
        tokens = headless.sum_tokens(fields_of(result, "usage"), *_TOKEN_COUNTS)
        if result.get("subtype") == "error_max_structured_output_retries":
            return Completion(None, tokens)
        if result.get("is_error"):
            problem = text_of(result, "result") or problem or text_of(result, "subtype")
        return Completion(result.get("structured_output"), tokens, problem)
