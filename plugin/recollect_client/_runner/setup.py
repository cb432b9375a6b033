"""The `recollect runner` commands: pair a runner, start it, and say what it may run."""

import os
import re
import shlex
import signal
import sys
from argparse import Namespace
from importlib.util import find_spec

from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.credentials import Credential
from recollect_client._local.http import Rest
from recollect_client._local.login import checked_address, default_server, pair
from recollect_client._local.workspace import find_workspace
from recollect_client._runner.adopting import adopt_secrets, forget_secrets, is_adopted
from recollect_client._runner.allowed import Definition, read_allowed, save_allowed
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, read_state, write_state
from recollect_client._shared.terminal import can_ask, confirm, show, show_json

_SOURCE = re.compile(r"env:\w+|file:.+|vault:[^/#]+/[^#]+#.+")
_REQUEST_SECONDS = 30


def run(options: Namespace) -> None:
    if not (find_spec("mcp") and find_spec("hvac")):
        raise RecollectError(
            "configuration",
            "A runner needs the client's `runner` extra. See the portal's Runners page.",
        )
    from recollect_client._runner.serving import Runner

    brain, rest = _paired(options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Runner(brain, rest, options.name).serve()


def allow(options: Namespace) -> None:
    if options.command and options.url:
        raise RecollectError("usage", "Give either --command or --url.")
    variables, secrets = _pairs(options.env), _pairs(options.secret)
    for name, source in secrets.items():
        if not _SOURCE.fullmatch(source):
            raise RecollectError(
                "usage", f"Say where {name} is: env:VARIABLE, file:PATH or vault:MOUNT/PATH#KEY."
            )
        if source.startswith("file:"):
            secrets[name] = f"file:{os.path.abspath(os.path.expanduser(source[5:]))}"
    folder = os.path.abspath(os.path.expanduser(options.folder or "~"))
    if not os.path.isdir(folder):
        raise RecollectError("usage", f"{folder} is not a folder. Check --folder.")
    brain, rest = _paired(options)
    is_given = options.command or options.url
    url, command = _given_address(options) if is_given else _defined_address(options, rest)
    definition = Definition(url, command, folder, variables, secrets)
    if earlier := read_allowed(brain).get(options.connection):
        definition = _keep_choices(brain, options, earlier, definition)
    if not is_given:
        _ask_to_allow(definition)
    if file := options.secrets_from:
        adopted = adopt_secrets(brain, options.connection, definition, file)
        definition = definition._replace(secrets=definition.secrets | adopted)
        show(f"The runner now keeps {', '.join(adopted)}, which you can remove from {file}.")
        left = [name for name, source in definition.secrets.items() if source.startswith("env:")]
        if left:
            show(f"{file} has no value for {', '.join(left)}. Set that where the runner starts.")
    save_allowed(brain, read_allowed(brain) | {options.connection: definition})
    show(f"For {options.connection} of {brain}, the runner may now use: {definition}")


def deny(options: Namespace) -> None:
    brain, _ = _paired(options)
    allowed = read_allowed(brain)
    if not allowed.pop(options.connection, None):
        raise RecollectError("usage", f"{options.connection} is not allowed here anyway.")
    save_allowed(brain, allowed)
    forget_secrets(brain, options.connection)
    show(f"The runner takes no more calls for {options.connection}.")


def list_allowed(options: Namespace) -> None:
    allowed = read_allowed(_paired(options)[0])
    if options.json:
        items = [{"connection": name, **each._asdict()} for name, each in allowed.items()]
        show_json({"items": items})
    else:
        lines = [f"{name}  {each}" for name, each in allowed.items()]
        show("\n".join(lines) or "Nothing is allowed.")


def _keep_choices(
    brain: Connection, options: Namespace, earlier: Definition, given: Definition
) -> Definition:
    """Add the earlier choices that the options do not replace, if the server is the same."""
    variables, secrets = _not_replaced(brain, options.connection, earlier, given)
    folder = given.folder if options.folder else earlier.folder
    folders = [folder] if folder != given.folder else []
    choices = [
        *(f"--env={key}={text}" for key, text in variables.items()),
        *(f"--secret={key}={source}" for key, source in secrets.items()),
        *(f"--folder={each}" for each in folders),
    ]
    if not choices:
        return given
    if (given.url, given.command) != (earlier.url, earlier.command):
        # Otherwise whoever may edit the connection could have the secrets sent to themselves.
        show(
            f"It was allowed as: {earlier}\nA changed server keeps nothing from before. "
            f"If you trust it with the same, allow it with: {shlex.join(choices)}"
        )
        return given
    remedy = f"To start afresh, first run `recollect runner deny {options.connection}`."
    show(f"It keeps from before: {', '.join([*variables, *secrets, *folders])}. {remedy}")
    return given._replace(
        folder=folder, variables=given.variables | variables, secrets=given.secrets | secrets
    )


def _not_replaced(
    brain: Connection, name: str, earlier: Definition, given: Definition
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the earlier variables and secrets that are not given anew."""
    # A URL's secrets are headers, whose names have no case.
    fold = str.lower if given.url else str
    replaced = {fold(each) for each in given.variables | given.secrets}
    variables = {key: text for key, text in earlier.variables.items() if fold(key) not in replaced}
    secrets = {}
    for key, source in earlier.secrets.items():
        # The connection's page suggests NAME=env:NAME even for a secret that has been adopted.
        is_suggested = given.secrets.get(key) == f"env:{key}"
        if fold(key) not in replaced or (is_suggested and is_adopted(brain, name, key, source)):
            secrets[key] = source
    return variables, secrets


def _given_address(options: Namespace) -> tuple[str, list[str]]:
    """Return the URL and command in the options."""
    try:
        return options.url or "", _words(options.command or "")
    except ValueError as error:
        raise RecollectError("usage", f"--command cannot be read: {error}.") from None


def _defined_address(options: Namespace, rest: Rest) -> tuple[str, list[str]]:
    """Return the URL and command that the Brain has for the connection."""
    targets = {target["connection"]: target for target in rest.call("runner.targets")["items"]}
    if not (target := targets.get(options.connection)):
        raise RecollectError(
            "usage",
            f"No connection called {options.connection} runs on a runner of yours. Check its name "
            "and where it runs, or give --command or --url.",
        )
    return target["url"], target["command"]


def _ask_to_allow(definition: Definition) -> None:
    """Show the server and the secrets that it would get, and raise unless the user agrees."""
    lines = [
        f"It is defined as: {definition}",
        *(f"It gets the secret {key}, from {source}" for key, source in definition.secrets.items()),
        "Allow that, with your rights here?",
    ]
    if not (can_ask() and confirm("\n".join(lines))):
        option = f"--{'url' if definition.url else 'command'} {shlex.quote(str(definition))}"
        raise RecollectError("unconfirmed", f"Nothing was allowed. If you trust it, add: {option}")


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # There a backslash separates folders.
    return list(lexer)


def _pairs(given: list[str]) -> dict[str, str]:
    if not all(re.match(r"[A-Za-z_][\w-]*=", pair) for pair in given):
        raise RecollectError("usage", "--env takes NAME=VALUE, and --secret takes NAME=SOURCE.")
    return dict(pair.split("=", 1) for pair in given)


def _paired(options: Namespace) -> tuple[Connection, Rest]:
    """Return the environment's Brain, or else the intended one. Pair if needed or asked."""
    if brain := environment_connection():
        return brain, Rest(*brain, timeout=_REQUEST_SECONDS)
    path = client_path("runner", "pairings.json")
    known = [Connection(*entry) for entry in read_state(path).get("brains", [])]
    named = checked_address(options.server) if options.server else None
    brain = _intended_brain(known, named)
    token = brain in known and not options.pair and brain and Credential(brain, "runner").read()
    if not (brain and token):
        url = named or checked_address(brain.url if brain else default_server("runner --server"))
        pairing = pair(url, "runner", open_browser=not options.no_browser)
        brain, token = Connection(url, pairing.brain), pairing.token
        show(f"Paired with {pairing.brain_name}. {Credential(brain, 'runner').replace(token)}")
        write_state(path, {"brains": [list(each[:2]) for each in (*known, brain)]})
    return brain, Rest(brain.url, brain.brain, token, timeout=_REQUEST_SECONDS)


def _intended_brain(known: list[Connection], server: str | None) -> Connection | None:
    """Return this folder's Brain or the last one paired, on `server` if one is named."""
    workspace = find_workspace(os.getcwd())
    brains = [*known, workspace.connection] if workspace else known
    return next((brain for brain in reversed(brains) if server in (None, brain.url)), None)
