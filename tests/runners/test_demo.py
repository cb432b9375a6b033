import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from brains.models import Brain, Token, UserRole
from memory.models import Claim
from tests.support.sessions import run_jobs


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


def test_the_example_wiki_shows_what_a_page_can_do(superuser):
    call_command("demo")
    run_jobs()

    def page(slug):
        return superuser.browser.get(f"/brains/example-shop/wiki/pages/{slug}/", follow=True).text

    assert all(part in page("start-here") for part in ("order-flow.svg", "integer cents"))
    assert all(part in page("release-plan") for part in ("checkbox", "Webhooks can arrive later"))
    assert "A newer claim says" in page("webhooks-do-not-arrive")
    inbox = superuser.browser.get("/inbox/").text
    assert all(title in inbox for title in ("Proposals", "Your pages that need attention"))
    assert "example-teammate mentioned you on Release plan" in inbox
    assert f'<span class="mention">@{superuser.user.username}</span>' in page("release-plan")
    teammate = User.objects.get(username="example-teammate")
    assert (teammate.is_active, teammate.has_usable_password()) == (False, False)
    assert not UserRole.objects.filter(user=teammate).exists()


def test_it_says_what_to_do_when_there_is_no_administrator(db):
    with pytest.raises(CommandError, match="recollect up"):
        call_command("demo")
