"""Hook payloads in the shapes that Claude Code 2.1 sends."""

import json
from datetime import UTC, datetime
from uuid import uuid4


def context_of(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


class Session:
    def __init__(self, folder):
        self.folder = folder
        self.id = str(uuid4())
        self.transcript = folder.parent / f"{self.id}.jsonl"

    def payload(self, name, **fields):
        place = {"cwd": str(self.folder), "transcript_path": str(self.transcript)}
        return {"session_id": self.id, **place, "hook_event_name": name, **fields}

    def record(self, **row):
        """Add a row to the transcript."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.transcript.open("a") as file:
            print(json.dumps({"uuid": str(uuid4()), "timestamp": now, **row}), file=file)

    def record_remark(self, text, **row):
        message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        self.record(**{"type": "assistant", "cwd": str(self.folder), "message": message, **row})

    def start(self, source="startup"):
        return self.payload("SessionStart", source=source)

    def subagent_start(self, agent_id):
        return self.payload("SubagentStart", agent_id=agent_id, agent_type="general-purpose")

    def prompt(self, text):
        return self.payload("UserPromptSubmit", prompt=text, prompt_id=str(uuid4()))

    def stop(self, text="Done."):
        return self.payload("Stop", last_assistant_message=text, prompt_id=str(uuid4()))

    def end(self):
        return self.payload("SessionEnd", reason="other")

    def tool(self, name, arguments, response):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": str(uuid4())}
        return self.payload("PostToolUse", **call, tool_response=response)

    def failed_tool(self, name, arguments, error, is_interrupt=False):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": str(uuid4())}
        return self.payload("PostToolUseFailure", **call, error=error, is_interrupt=is_interrupt)

    def command(self, command, stdout="", **response):
        response = {"stdout": stdout, "stderr": "", "interrupted": False, **response}
        return self.tool("Bash", {"command": command}, response)

    def failed_command(self, command, output, **options):
        return self.failed_tool("Bash", {"command": command}, f"Exit code 1\n{output}", **options)

    def read(self, path, content="contents"):
        response = {"type": "text", "file": {"content": content}}
        return self.tool("Read", {"file_path": str(self.folder / path)}, response)

    def edit(self, path, before, after, original=None):
        arguments = {"file_path": str(self.folder / path), "old_string": "a", "new_string": "b"}
        response = {
            "originalFile": original or f"# unchanged\n{before}\n",
            "structuredPatch": [{"lines": [" # unchanged", f"-{before}", f"+{after}"]}],
        }
        return self.tool("Edit", arguments, response)

    def write(self, path, content):
        arguments = {"file_path": str(self.folder / path), "content": content}
        response = {"type": "create", "structuredPatch": [], "originalFile": None}
        return self.tool("Write", arguments, response)
