import pytest
from django.core.management import CommandError, call_command

from brains.models import Brain, Token
from memory.models import Claim


def test_the_example_is_learned_by_the_real_rules_and_only_once(superuser, capsys):
    call_command("demo")
    call_command("demo")

    brain = Brain.objects.get(slug="example-shop")
    learned = Claim.objects.filter(brain=brain, origin__in=["rule", "agent"], status="active")
    assert brain.description.startswith("Example data.")
    assert sorted(learned.values_list("kind", flat=True)) == [
        "constraint",
        "decision",
        "fix",
        "fix",
        "handover",
        "note",
    ]
    assert not learned.filter(citations=None).exists()
    assert Claim.objects.filter(brain=brain, status="held").count() == 2
    assert not Token.objects.filter(brain=brain, revoked_at=None).exists()
    assert "exists already" in capsys.readouterr().out


def test_it_says_what_to_do_when_there_is_no_administrator(db):
    with pytest.raises(CommandError, match="recollect up"):
        call_command("demo")
