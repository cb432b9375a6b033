"""The Compose stack without a container engine.

Commands, variables, volumes and health checks come from the resolved Compose file and the
Dockerfile. Only paths and addresses are replaced, by temporary folders and loopback ports.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from config.launcher.cluster import Account, installed_programs, programs_for
from tests.e2e.installation import CHECKOUT, run
from tests.support.server import PATIENCE_SECONDS, RECOLLECT, free_port

_TOOLS = CHECKOUT / ".cache/deploy/bin"
_DOCKERFILE = (CHECKOUT / "docker/Dockerfile").read_text()
_LOOPBACK_ONLY = "default_bind 127.0.0.1\nlocal_certs\nauto_https disable_redirects\n"


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.project = shutil.copytree(
            CHECKOUT / "docker",
            folder / "docker",
            ignore=shutil.ignore_patterns(".env", "*.options"),
        )
        (self.project / "caddy/loopback.options").write_text(_LOOPBACK_ONLY)
        self.web_port, self._database_port = free_port(), free_port()
        self.services = {}
        self._processes = {}

    def resolve(self, *options):
        command = (_TOOLS / "docker-compose", *options, "config", "--format", "json")
        resolved = run(*command, cwd=self.project, env={"HOME": str(self.folder)})
        self.services = json.loads(resolved)["services"]
        return self.services

    def volume(self, name):
        (folder := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def execute(self, name, *command):
        """As `docker compose exec` does. With no command, run the service's own to its end."""
        return subprocess.run(
            **self._invocation(name, command or self.services[name]["command"]),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def is_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.execute(name, *command).returncode == 0

    def start(self, name):
        service = self.services[name]
        for needed, how in service["depends_on"].items():
            if how["condition"] == "service_healthy":
                self.await_health(needed)
            else:
                assert (result := self.execute(needed)).returncode == 0, result.stderr
        if name == "database":
            options = self._postgres(service["command"], self._invocation(name, [])["env"])
        else:
            options = self._invocation(name, service["command"])
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(**options, stdout=log, stderr=log)
        self.callback(self.stop, name)

    def await_health(self, name):
        # A check is a process of its own, and checking without a pause would slow the start.
        for _ in range(PATIENCE_SECONDS):
            if self.is_healthy(name):
                return
            with suppress(subprocess.TimeoutExpired):
                self._processes[name].wait(2)
                break
        raise AssertionError(f"{name} did not become healthy:\n{self.log(name)}")

    def stop(self, name):
        process = self._processes[name]
        process.send_signal(signal.SIGINT if name == "database" else signal.SIGTERM)
        return process.wait(PATIENCE_SECONDS)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _invocation(self, name, command):
        service = self.services[name]
        paths = {
            mount["target"]: mount["source"]
            if mount["type"] == "bind"
            else self.volume(mount["source"])
            for mount in service["volumes"]
        }
        variables = {}
        if "build" in service:
            variables |= dict(re.findall(r"^ENV (\w+)=(.*)", _DOCKERFILE, re.M))
            copied = re.findall(r"^COPY .*(docker/\S+) (\S+)", _DOCKERFILE, re.M)
            paths |= {target: self.folder / source for source, target in copied}
        variables |= service.get("environment", {})
        addresses = {
            "database:5432": f"127.0.0.1:{self._database_port}",
            "5432": self._database_port,
            "web:8787": f"127.0.0.1:{self.web_port}",
            "8787": self.web_port,
            "0.0.0.0": "127.0.0.1",
        }

        def native(text):
            for inside, outside in paths.items():
                if f"{text}/".startswith(f"{inside}/"):
                    return f"{outside}{text.removeprefix(inside)}"
            pattern = rf"\b({'|'.join(map(re.escape, addresses))})\b"
            return re.sub(pattern, lambda found: str(addresses[found[0]]), text)

        (home := self.folder / "homes" / name).mkdir(parents=True, exist_ok=True)
        programs = [RECOLLECT.parent, _TOOLS, installed_programs(), os.defpath]
        environment = {key: native(value) for key, value in variables.items()} | {
            "PATH": os.pathsep.join(map(str, programs)),
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home),
            "XDG_DATA_HOME": str(home),
        }
        arguments = list(map(native, command))
        return {"args": arguments, "env": environment, "cwd": home, "stdin": subprocess.DEVNULL}

    def _postgres(self, command, variables):
        """Do what PostgreSQL's image does with its variables."""
        # Not under pytest's folder, which another user cannot enter.
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        data, account = folder / "data", Account.for_data(folder)
        programs, options = programs_for(account, folder), account.process_options()
        password = Path(shutil.copyfile(variables["POSTGRES_PASSWORD_FILE"], folder / "password"))
        for path in (folder, password):
            account.chown(path)
        run(
            *(programs / "initdb", data, "--no-sync", "--encoding=UTF8", "--auth=scram-sha-256"),
            *(f"--username={variables['POSTGRES_USER']}", f"--pwfile={password}"),
            **options,
        )
        create = f"CREATE DATABASE {variables['POSTGRES_DB']}"
        run(programs / "postgres", "--single", "-D", data, "postgres", input=create, **options)
        address = ("-h", "127.0.0.1", "-p", str(self._database_port), "-k", "")
        return {"args": [programs / command[0], "-D", data, *address, *command[1:]], **options}
