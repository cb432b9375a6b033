"""How each real host is pointed at a scripted model, started, and made to use its tools."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.e2e.scripted_model import Step, use

MODULES = Path(__file__).parents[2] / ".cache/hosts/node_modules"


def put_on_path(machine, hosts):
    """Only these hosts are on the machine. OpenCode needs ripgrep, which Codex ships."""
    (folder := machine.home / "bin").mkdir()
    programs = [MODULES / ".bin" / host.program for host in hosts]
    for program in [*programs, *MODULES.glob("@openai/codex-*/vendor/*/codex-path/rg")]:
        assert program.exists(), f"{program.name} is not installed. Run `make e2e`."
        (folder / program.name).symlink_to(program)
    (folder / "node").symlink_to(shutil.which("node"))
    machine.env["PATH"] = os.pathsep.join([str(folder), os.defpath])


class ClaudeCode:
    name, title, program = "claude-code", "Claude Code", "claude"
    settings = ".claude/settings.json"
    ready = "? for shortcuts"
    refusal = "mcp_call, but you haven't granted it yet"

    def set_up(self, machine, model_url):
        _write(machine.home / self.settings, '{"includeCoAuthoredBy":   false}')
        machine.env |= {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def command(self, prompt):
        allowed = "Bash Read Edit Write Skill mcp__plugin_recollect_brain__coordination_send"
        return ["claude", "-p", prompt, "--permission-mode", "default", "--allowedTools", allowed]

    def interface(self, machine, folder):
        """Answer what the host asks at its first start, and return the command."""
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(folder): {"hasTrustDialogAccepted": True}},
        }
        _write(machine.home / ".claude.json", json.dumps(answers))
        return ["claude", "--permission-mode", "default"]

    def is_idle_after(self, reply, developer):
        transcripts = developer.machine.home.glob(".claude/projects/*/*.jsonl")
        return _follows('"turn_duration"', reply, transcripts)

    def ask_before_tools(self, machine):
        """It does by default."""

    def forbid(self, machine, operation):
        settings = json.loads((path := machine.home / self.settings).read_text())
        settings.setdefault("permissions", {})["deny"] = [self.call(operation).tool]
        path.write_text(json.dumps(settings))

    def slash(self, name, words):
        return self.command(f"/recollect:{name} {words}")

    def shell(self, command):
        return use("Bash", command=command)

    def read(self, path):
        return use("Read", file_path=str(path))

    def edit(self, path, old, new):
        return use("Edit", file_path=str(path), old_string=old, new_string=new)

    def create(self, path, line):
        return use("Write", file_path=str(path), content=line)

    def delegate(self, errand):
        return use("Agent", description="Look", prompt=errand, run_in_background=False)

    def load_skill(self, name):
        return use("Skill", skill=name)

    def call(self, operation, /, **arguments):
        return use(f"mcp__plugin_recollect_brain__{operation.replace('.', '_')}", **arguments)


class Codex:
    name, title, program = "codex", "Codex", "codex"
    settings = ".codex/config.toml"
    ready = "GPT-5.5"
    refusal = "interactive approval is unavailable"

    def set_up(self, machine, model_url):
        lines = [
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            "[analytics]",
            "enabled = false",
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{model_url}/v1"',
            'wire_api = "responses"',
            'env_key = "SCRIPTED_KEY"',
        ]
        _write(machine.home / self.settings, "\n".join(lines))
        machine.env["SCRIPTED_KEY"] = "dummy"

    def trust_hooks(self, machine):
        """What a user does under /hooks."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command = [*machine.launcher, "codex", "app-server"]
        with subprocess.Popen(
            command, env=machine.env, cwd=machine.home, text=True, **pipes
        ) as app:

            def ask(method, **params):
                request = {"id": method, "method": method, "params": params}
                print(json.dumps(request), file=app.stdin, flush=True)
                return next(m for m in map(json.loads, app.stdout) if m.get("id") == method)[
                    "result"
                ]

            ask("initialize", clientInfo={"name": "test", "version": "1"})
            hooks = ask("hooks/list", cwds=[str(machine.home)])["data"][0]["hooks"]
            trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}
            ask("config/batchWrite", edits=[edit])

    def command(self, prompt):
        # The sandbox lets nothing commit unless it is given git's folder.
        sandbox = ["-s", "workspace-write", "--add-dir", ".git"]
        return ["codex", "exec", "-m", "gpt-5.5", *sandbox, prompt]

    def interface(self, machine, folder):
        lines = [
            f"[projects.{json.dumps(str(folder))}]",
            'trust_level = "trusted"',
            "[notice.model_migrations]",
            '"gpt-5.5" = "gpt-6-sol"',
        ]
        _append(machine.home / self.settings, lines)
        # The daemon would outlive the test.
        return ["codex", "--no-daemon", "-m", "gpt-5.5"]

    def is_idle_after(self, reply, developer):
        transcripts = developer.machine.home.glob(".codex/sessions/**/*.jsonl")
        return _follows('"task_complete"', reply, transcripts)

    def ask_before_tools(self, machine):
        """It does by default, for a tool that may do harm or reach outside."""

    def forbid(self, machine, operation):
        table = '[plugins."recollect@recollect-local".mcp_servers.recollect]'
        _append(machine.home / self.settings, [table, f'disabled_tools = ["{operation}"]'])

    def slash(self, name, words):
        return self.command(f"$recollect:{name} {words}")

    def shell(self, command):
        return use("exec_command", cmd=command)

    def read(self, path):
        return self.shell(f"cat {path.name}")

    def edit(self, path, old, new):
        patch = (
            f"*** Begin Patch\n*** Update File: {path.name}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        )
        return Step(patch, "apply_patch")

    def create(self, path, line):
        patch = f"*** Begin Patch\n*** Add File: {path.name}\n+{line}\n*** End Patch\n"
        return Step(patch, "apply_patch")

    def delegate(self, errand):
        return Step({"message": errand}, "spawn_agent", "multi_agent_v1")

    def load_skill(self, name):
        return self.shell(f"cat .agents/skills/{name}/SKILL.md")

    def call(self, operation, /, **arguments):
        return Step(arguments, operation.replace(".", "_"), "mcp__recollect")


class OpenCode:
    name, title, program = "opencode", "OpenCode", "opencode"
    settings = ".config/opencode/opencode.jsonc"
    ready = "Ask anything"
    refusal = "permission requested: recollect_mcp_call"

    def set_up(self, machine, model_url):
        options = {"baseURL": f"{model_url}/v1", "apiKey": "dummy"}
        models = {"m": {"limit": {"context": 200_000, "output": 8000}}}
        provider = {"npm": "@ai-sdk/openai-compatible", "models": models, "options": options}
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": "scripted/m",
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
        }
        path = _write(machine.home / self.settings, f"// My own\n{json.dumps(settings)}")
        # Otherwise it waits two minutes for an npm install.
        (path.parent / "node_modules").mkdir()
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        _write(path.parent / "package-lock.json", json.dumps(lock))
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            machine.env[f"OPENCODE_DISABLE_{feature}"] = "1"

    def command(self, prompt):
        return ["opencode", "run", prompt]

    def interface(self, machine, folder):
        return ["opencode"]

    def is_idle_after(self, reply, developer):
        return _has_ended_turn(reply, developer)

    def ask_before_tools(self, machine):
        machine.env["OPENCODE_PERMISSION"] = json.dumps({"*": "ask"})

    def forbid(self, machine, operation):
        rules = {"*": "ask", f"{self.call(operation).tool[:-1]}*": "deny"}
        machine.env["OPENCODE_PERMISSION"] = json.dumps(rules)

    def slash(self, name, words):
        return ["opencode", "run", "--command", f"recollect-{name}", words]

    def shell(self, command):
        return use("bash", command=command, description="Run it")

    def read(self, path):
        return use("read", filePath=str(path))

    def edit(self, path, old, new):
        return use("edit", filePath=str(path), oldString=old, newString=new)

    def create(self, path, line):
        return use("write", filePath=str(path), content=line)

    def delegate(self, errand):
        return use("task", description="Look", prompt=errand, subagent_type="general")

    def load_skill(self, name):
        return use("skill", name=name)

    def call(self, operation, /, **arguments):
        return use(f"recollect_{operation.replace('.', '_')}", **arguments)


class Gemini:
    name, title, program = "gemini", "Gemini CLI", "gemini"
    settings = ".gemini/settings.json"
    ready = "Type your message"
    remember = "/recollect:remember"

    def set_up(self, machine, model_url):
        settings = {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        _write(machine.home / self.settings, f"// My own\n{json.dumps(settings)}")
        machine.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def command(self, prompt):
        return ["gemini", "--yolo", "-p", prompt]

    def interface(self, machine, folder):
        return [self.program]

    def is_idle_after(self, reply, developer):
        return _has_ended_turn(reply, developer)

    def shell(self, command):
        return use("run_shell_command", command=command)

    def read(self, path):
        return use("read_file", file_path=str(path))

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Change it"}
        return use("replace", file_path=str(path), **change)

    def open_skill(self, path):
        return self.shell(f"cat {shlex.quote(str(path))}")

    def call(self, operation, /, **arguments):
        return use(f"mcp_recollect_{operation}", **arguments)


class Qwen(Gemini):
    name, title, program = "qwen", "Qwen Code", "qwen"
    settings = ".qwen/settings.json"
    # It shows its prompt before the MCP servers have connected.
    ready = "? for shortcuts"

    def set_up(self, machine, model_url):
        settings = {
            "$version": 4,
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # Each would take a step of the script.
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
        }
        _write(machine.home / self.settings, f"// My own\n{json.dumps(settings)}")
        machine.env |= {
            "OPENAI_API_KEY": "dummy",
            "OPENAI_BASE_URL": f"{model_url}/v1",
            "OPENAI_MODEL": "scripted",
            "QWEN_CODE_NO_RELAUNCH": "true",
        }

    def command(self, prompt):
        return ["qwen", "--yolo", "-p", prompt]

    def edit(self, path, old, new):
        return use("edit", file_path=str(path), old_string=old, new_string=new)

    def open_skill(self, path):
        return self.read(path)

    def call(self, operation, /, **arguments):
        return use(f"mcp__recollect__{operation}", **arguments)


class Copilot:
    name, title, program = "copilot", "GitHub Copilot CLI", "copilot"
    settings = ".copilot/mcp-config.json"
    ready = "? help"
    remember = "/recollect-remember"

    def set_up(self, machine, model_url):
        _write(machine.home / self.settings, '// My own\n{"mcpServers":   {}}')
        machine.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{model_url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "scripted",
            "COPILOT_AUTO_UPDATE": "false",
            # It unpacks 235 MB at its first start.
            "COPILOT_CACHE_HOME": str(machine.home.parent.parent / "copilot"),
        }

    def command(self, prompt):
        return ["copilot", "--silent", "--allow-all-tools", "-p", prompt]

    def interface(self, machine, folder):
        _write(machine.home / ".copilot/config.json", json.dumps({"trustedFolders": [str(folder)]}))
        return ["copilot", "--allow-tool=recollect"]

    def is_idle_after(self, reply, developer):
        return _has_ended_turn(reply, developer)

    def shell(self, command):
        return use("bash", command=command, description="Run it")

    def read(self, path):
        return use("view", path=str(path))

    def edit(self, path, old, new):
        return use("edit", path=str(path), old_str=old, new_str=new)

    def open_skill(self, path):
        return self.read(path)

    def call(self, operation, /, **arguments):
        return use(f"recollect-{operation.replace('.', '-')}", **arguments)


def _has_ended_turn(reply, developer):
    """The hook that ends a turn sends its last reply."""
    return any(text == reply for _, text in developer.captured())


def _follows(mark, reply, transcripts):
    texts = (path.read_text(errors="replace") for path in transcripts)
    return any(mark in text.partition(reply)[2] for text in texts)


def _append(path, lines):
    _write(path, "\n".join([path.read_text(), *lines]))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")
    return path


CLAUDE_CODE, CODEX, OPENCODE = HOSTS = (ClaudeCode(), Codex(), OpenCode())
# These have no command that installs a plugin, and list no skill that arrives after their start.
GEMINI, COPILOT, QWEN = DROP_IN_HOSTS = (Gemini(), Copilot(), Qwen())
