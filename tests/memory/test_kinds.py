"""`Claim.Kind` declares the kinds. These copies cannot import it, so they are compared with it."""

from importlib.resources import files
from typing import get_args

import pytest

from config.exports import records
from memory.models import Claim, Trait
from recollect_client import results
from recollect_client._commands import learn
from recollect_client._shared import agent_tools


@pytest.mark.parametrize(
    ("copy", "place"),
    [
        (results.Kind, "Kind in plugin/recollect_client/results.py"),
        (records.ClaimKind, "ClaimKind in config/exports/records/claims.py"),
    ],
)
def test_a_copy_lists_every_kind(copy, place):
    assert set(get_args(copy)) == set(Claim.Kind.values), f"Make {place} match Claim.Kind."


def test_the_agents_skill_names_every_kind_that_they_may_propose():
    skill = files("recollect_client._hosts") / "skills" / "memory" / "SKILL.md"
    text = skill.read_text("utf-8")
    missing = [kind for kind in Claim.Kind.having(Trait.EXTRACTABLE) if f"`{kind}`" not in text]

    assert not missing, f"Name {missing} in {skill}."


def test_the_bridge_offers_every_kind_that_agents_may_propose():
    [tool] = [tool for tool in agent_tools.TOOLS if tool["name"] == "memory.contribute"]
    offered = set(tool["inputSchema"]["properties"]["kind"]["enum"])

    assert offered >= set(Claim.Kind.having(Trait.EXTRACTABLE)), f"Mend {agent_tools.__file__}."


def test_the_client_asks_a_model_only_for_kinds_that_it_may_propose():
    unknown = set(learn._KINDS) - set(Claim.Kind.having(Trait.EXTRACTABLE))

    assert not unknown, f"Give {unknown} Trait.EXTRACTABLE, or drop them from {learn.__file__}."
