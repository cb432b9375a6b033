"""`recollect skills list` and `show`."""

from argparse import Namespace
from typing import Any

from recollect_client._callers import Reader
from recollect_client._terminal import show, show_json


def list_skills(options: Namespace) -> None:
    answer = Reader().call("skills.list", all=True)
    if options.json:
        show_json(answer)
    else:
        show("\n".join(map(skill_text, answer["items"])) or "This Brain has no skills yet.")


def show_skill(options: Namespace) -> None:
    answer = Reader().call("skills.fetch", name=options.name, path=options.path)
    if options.json:
        show_json(answer)
    else:
        show(answer["content"].rstrip("\n"))


def skill_text(skill: dict[str, Any]) -> str:
    facts = [
        f"revision {skill['revision']}",
        skill["status"],
        skill["repository"],
        skill["environment"],
    ]
    description = " ".join(skill["description"].split())
    return f"{skill['name']}  {', '.join(filter(None, facts))}\n  {description}"
