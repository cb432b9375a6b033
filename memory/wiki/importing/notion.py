"""Notion's "Markdown & CSV" export. Each name ends in an id, and a database is a CSV file."""

import csv
import io
import re
from collections.abc import Mapping
from urllib.parse import quote

from memory.wiki.importing.documents import Notes

_ID_IN_NAME = re.compile(r" ([0-9a-f]{32})(?:_all)?$")
_ID_IN_ADDRESS = re.compile(r"https://(?:[\w-]+\.)*notion\.(?:so|site|com)/[^?#]*([0-9a-f]{32})\b")
# A relation to another row is written as its title, and its file in parentheses.
_RELATION = re.compile(r"([^,:()\s][^,:()]{0,200}) \(((?:[^\s()]*%20)[0-9a-f]{32}\.md)\)")
_PROPERTIES = re.compile(r"\A\s*((?:[^\n:#>*-][^\n:]{0,100}: .*(?:\n|\Z))+)(?=\n|\Z)")


def split_id(stem: str) -> tuple[str, str]:
    """Return a file's name without Notion's id, and the id."""
    found = _ID_IN_NAME.search(stem)
    return (stem[: found.start()], found[1]) if found else (stem, "")


def folder_names(stem: str) -> list[str]:
    """Return what the folder of a page's children may be called: with its id, a part, or none."""
    name, page_id = split_id(stem)
    return [f"{name} {page_id}", f"{name} {page_id[:4]}-{page_id[-4:]}", name]


def id_in(address: str) -> str:
    """Return the id of the page that an address at Notion, or a file's path, leads to."""
    found = _ID_IN_ADDRESS.match(address)
    return found[1] if found else split_id(address.rpartition(".")[0])[1]


def list_properties(text: str) -> str:
    """Make a list of the `Name: value` lines that open a row's page, or they would run together."""

    def listed(found: re.Match[str]) -> str:
        return "".join(f"- {_linked(line)}\n" for line in found[1].splitlines())

    return _PROPERTIES.sub(listed, text)


def database_table(source: str, pages: Mapping[str, list[str]], notes: Notes) -> str:
    """Return a database as a table. `pages` has the paths of its rows' pages, by their title."""
    try:
        rows = [row for row in csv.reader(io.StringIO(source)) if any(row)]
    except csv.Error as error:
        notes.add(f"It cannot be read as a table ({error}), so it is shown as it is.")
        return source
    if not rows:
        return ""
    waiting = {title: iter(paths) for title, paths in pages.items()}
    lines = [list(map(_cell, rows[0])), ["---"] * len(rows[0])]
    for title, *values in rows[1:]:
        path = next(waiting.get(title.strip(), iter(())), None)
        first = f"[{_cell(title)}](/{quote(path)})" if path else _cell(title)
        lines.append([first, *(_linked(_cell(value)) for value in values)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(value: str) -> str:
    return re.sub(r"[\\|\[\]`*]", r"\\\g<0>", " ".join(value.split()))


def _linked(text: str) -> str:
    return _RELATION.sub(r"[\1](\2)", text)
