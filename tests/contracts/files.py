"""The contracts as the code has them now, and their committed copies."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from django.core.management import get_commands, load_command_class

from config import cli
from config.api import openapi
from config.api.mcp_tools import all_tools
from tests.contracts import breaks

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs/contracts"
CHECKS = {
    "openapi.json": breaks.in_openapi,
    "mcp-tools.json": breaks.in_mcp_tools,
    "commands.json": breaks.in_commands,
}


def current():
    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in all_tools()]
    return {
        "openapi.json": openapi.build_document(),
        "mcp-tools.json": {"tools": tools},
        "commands.json": _commands(),
    }


def as_text(contract):
    return json.dumps(contract, indent=1, sort_keys=True) + "\n"


def breaks_since(folder, contracts):
    return [
        f"{name}: {line}"
        for name, contract in contracts.items()
        for line in CHECKS[name](json.loads((folder / name).read_text()), contract)
    ]


def rewrite(folder, contracts):
    if found := breaks_since(folder, contracts):
        raise SystemExit("\n".join(["Nothing was written. These would break a client:", *found]))
    for name, contract in contracts.items():
        (folder / name).write_text(as_text(contract))


def command_parser():
    """Return the parser that the server's `recollect` command builds."""
    with (
        patch.object(
            argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
        ) as parse,
        suppress(SystemExit),
    ):
        cli.main([])
    return parse.call_args.args[0]


def _commands():
    found = dict(_describe("recollect", command_parser()))
    for name, app in get_commands().items():
        if (ROOT / app.partition(".")[0]).is_dir():
            # Without the options that Django gives every command.
            parser = argparse.ArgumentParser()
            load_command_class(app, name).add_arguments(parser)
            found.update(_describe(f"recollect manage {name}", parser))
    return found


def _describe(command, parser):
    arguments = {}
    positions = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from _describe(f"{command} {name}", subparser)
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            values = "1" if action.nargs is None else str(action.nargs)
            shape = {"required": action.required and values not in ("*", "..."), "values": values}
            if action.choices:
                shape["choices"] = sorted(map(str, action.choices))
            names = action.option_strings or [f"argument {positions.index(action) + 1}"]
            arguments |= dict.fromkeys(names, shape)
    yield command, arguments
