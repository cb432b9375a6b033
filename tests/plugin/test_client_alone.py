"""The `recollect` command where only the client is installed."""

import re

from recollect_client._commands.parser import build_parser
from recollect_client.cli import main
from tests.contracts.files import command_parser


def commands_of(parser):
    return set(re.findall(r"(?m)^  (\w+)", parser.epilog))


def test_each_of_the_servers_commands_names_the_cause_and_the_remedy(capsys):
    missing = commands_of(command_parser()) - commands_of(build_parser())

    assert "up" in missing
    for command in missing:
        assert main([command, "--help"]) == 2
        said = capsys.readouterr().err
        assert f"`{command}` is a command of the server, and this is only the client" in said
        assert "install the server here" in said
