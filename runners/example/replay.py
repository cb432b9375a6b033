"""Fill the example Brain from shop.yaml and the pages in wiki/."""

from base64 import b64encode
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4
from zipfile import ZipFile

import yaml
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from brains.access import actor_for_token, actor_for_user, authenticate_token
from brains.core.actors import Actor, Surface
from brains.core.operation import invoke
from brains.models import PERSONAL_SLUG, Brain, Role, Token
from brains.operations import CREATE_BRAIN, CREATE_TOKEN, REVOKE_TOKEN
from brains.services.members import set_role
from memory.claims.operations import CONTRIBUTE
from memory.graph.analysis import request_analysis
from memory.learning.services import due_sessions, learn_from_session
from memory.sources.operations import IMPORT_SOURCE
from memory.wiki.comments.operations import ADD_COMMENT
from memory.wiki.importing.operations import IMPORT_PAGES
from memory.wiki.proposals.operations import PROPOSE
from memory.wiki.upkeep.operations import ASSIGN_PAGE
from runners.operations import CAPTURE, GIVE_CONTEXT
from skills.operations import PUBLISH

SLUG = "example-shop"
_REPOSITORY = "git.example/example/shop"
_TEAMMATE = "example-teammate"


@transaction.atomic
def fill_example_brain(user: User) -> Brain:
    """Create the example Brain. Its claims are learned or contributed as any others are."""
    example = yaml.safe_load(Path(__file__).with_name("shop.yaml").read_text("utf-8"))
    invoke(CREATE_BRAIN, actor_for_user(user, PERSONAL_SLUG), example["brain"])
    manager = actor_for_user(user, SLUG)
    issued = invoke(CREATE_TOKEN, manager, {"name": "Example laptop", "kind": Token.Kind.AGENT})
    agent = actor_for_token(authenticate_token(issued.token), SLUG, Surface.REST)
    for document in example["documents"]:
        invoke(IMPORT_SOURCE, manager, document)
    _fill_wiki(manager, agent, example)
    invoke(PUBLISH, manager, example["skill"])
    for session in example["sessions"]:
        _replay(agent, session)
    for claim in example["contributions"]:
        invoke(CONTRIBUTE, agent, claim | {"repository": _REPOSITORY})
    invoke(REVOKE_TOKEN, manager, {"id": issued.id})
    request_analysis(manager.brain.pk)
    return manager.brain


def _fill_wiki(manager: Actor, agent: Actor, example: dict[str, Any]) -> None:
    folder, archive = Path(__file__).with_name("wiki"), BytesIO()
    with ZipFile(archive, "w") as files:
        for path in sorted(folder.rglob("*.*")):
            files.writestr(path.relative_to(folder).as_posix(), path.read_bytes())
    imported = invoke(IMPORT_PAGES, manager, {"zip_base64": b64encode(archive.getvalue()).decode()})
    ids = {page.title: page.id for page in imported.items}
    review = {"owner": manager.user.username, "review_on": timezone.localdate(), "review_every": 90}
    invoke(ASSIGN_PAGE, manager, {"id": ids[example["reviewed_page"]], **review})
    _mention(manager, ids[example["comment"]["page"]], example["comment"]["text"])
    invoke(PROPOSE, agent, example["proposal"])
    invoke(CONTRIBUTE, manager, {"text": example["disputing_claim"]})


def _mention(manager: Actor, page: UUID | None, text: str) -> None:
    """Comment as an example teammate, since nobody is told of a mention that they wrote.

    That account is stored deactivated and without a password, and keeps no role.
    """
    unusable = {"password": make_password(None), "is_active": False}
    teammate, _ = User.objects.get_or_create(username=_TEAMMATE, defaults=unusable)
    teammate.is_active = True  # Only in memory, so that it can act here.
    set_role(manager.brain, teammate, Role.READER)
    comment = {"page": page, "text": f"@{manager.user.username} {text}"}
    invoke(ADD_COMMENT, actor_for_user(teammate, SLUG), comment)
    set_role(manager.brain, teammate, None)


def _replay(agent: Actor, script: dict[str, Any]) -> None:
    host, branch = script["host"], script["branch"]
    session = {"host": host, "id": str(uuid4()), "repository": _REPOSITORY, "branch": branch}
    start = timezone.now() - timedelta(hours=script["hours_ago"])
    events = [
        {"id": uuid4().hex, "at": start + timedelta(seconds=40 * position), **event}
        for position, event in enumerate(script["events"])
    ]
    question = {"session": session, "event": "prompt", "prompt": events[0]["text"]}
    task = invoke(GIVE_CONTEXT, agent, question).task
    invoke(CAPTURE, agent, {"session": session, "events": events})
    for claim in script.get("saves", []):
        invoke(CONTRIBUTE, agent, claim | {"task": task, "valid_from": events[-1]["at"]})
    for due in due_sessions().filter(source__brain=agent.brain):
        learn_from_session(due.pk)
