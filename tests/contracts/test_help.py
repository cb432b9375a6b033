import json
import re

from tests.contracts import files


def test_every_command_is_listed_under_exactly_one_heading():
    contract = json.loads((files.FOLDER / "commands.json").read_text())
    commands = {line.split()[1] for line in contract if " " in line}

    groups = re.findall(r"(?m)^([A-Z].*):\n((?:  .+\n)+)", files.command_parser().format_help())

    listed = [line.split()[0] for _, lines in groups for line in lines.splitlines()]
    assert sorted(listed) == sorted(commands)
    assert "Other commands" not in dict(groups)


def test_the_help_fits_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    assert max(map(len, files.command_parser().format_help().splitlines())) < 80
