"""Put one question to the user's own host, without tools, hooks, plugins or a saved transcript.

Each host keeps the user's settings, because their login and model provider are among them.
"""

import json
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from recollect_client._hosts.payloads import object_in
from recollect_client._hosts.registry import Host
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.redaction.scrubbing import scrub_and_clip

_CALL_SECONDS = 600


class Completion(NamedTuple):
    value: object
    # Input and output, cached or not. It is 0 if the host did not say.
    tokens: int
    # Why the host failed, if it did.
    problem: str = ""


class BaseHeadless(ABC):
    """Asks a host's model, with `prompt` as system prompt and `schema` for its answer."""

    def __init__(self, host: Host, model: str | None, prompt: str, schema: object) -> None:
        self.host, self._prompt, self._schema = host, prompt, json.dumps(schema)
        self._model_option = [f"--model={model}"] if model else []

    def ask(self, material: str) -> Completion:
        with TemporaryDirectory(prefix="recollect-learn-", ignore_cleanup_errors=True) as scratch:
            return self._ask(material, Path(scratch))

    @abstractmethod
    def _ask(self, material: str, scratch: Path) -> Completion:
        """Run the host on the material. `scratch` is for the files that it must be given."""

    def _query(self, *arguments: str) -> object:
        """Return the JSON that one of the host's commands prints."""
        with TemporaryDirectory(prefix="recollect-learn-", ignore_cleanup_errors=True) as scratch:
            output, problem = self._run(list(arguments), Path(scratch))
        if problem:
            command = " ".join([self.host.program, *arguments[:2]])
            raise RecollectError("host", f"`{command}` failed: {problem}")
        return json_in(output)

    def _run(
        self, arguments: list[str], scratch: Path, material: str = "", **variables: str
    ) -> tuple[str, str]:
        """Run the host in an empty folder. Return its output, and its complaint if it failed."""
        (folder := scratch / "empty").mkdir(exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("RECOLLECT_")}
        with subprocess.Popen(
            [shutil.which(self.host.program) or self.host.program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=inherited | {"PWD": str(folder)} | variables,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, errors = process.communicate(material, timeout=_CALL_SECONDS)
            except subprocess.TimeoutExpired:
                return "", f"It gave no answer within {_CALL_SECONDS // 60} minutes."
            finally:
                # Not `kill`: a launcher passes only this signal on to the host that it started.
                process.terminate()
        complaint = errors.strip() or f"It exited with code {process.returncode}."
        return output, scrub_and_clip(complaint, 1000) if process.returncode else ""


def write_file(path: Path, text: str) -> str:
    path.write_text(text, encoding="utf-8")
    return str(path)


def sum_tokens(usage: dict[str, Any], *names: str) -> int:
    return sum(count for count in map(usage.get, names) if isinstance(count, int))


def json_in(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None


def object_within(text: str) -> dict[str, Any]:
    """Parse the object in a text. Where no schema is enforced, a model may fence its JSON."""
    return object_in(text[text.find("{") : text.rfind("}") + 1])
