from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from brains import audit
from brains.access import actor_for_user, personal_brain_of, role_in
from brains.core.actors import Surface
from brains.models import PERSONAL_SLUG, Brain, Role, Token
from brains.schemas import CreateTokenInput
from brains.services.accounts import find_user
from brains.services.brains import add_brain
from brains.services.members import set_role
from brains.services.tokens import get_or_create_device, issue_token


class Command(BaseCommand):
    help = "Print a new token for a user and a Brain."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="a username")
        parser.add_argument("brain", help=f"a Brain's slug, or '{PERSONAL_SLUG}'")
        parser.add_argument("--role", choices=Role.values, help="grant the user this role")
        parser.add_argument("--create", action="store_true", help="make a missing user or Brain")
        parser.add_argument("--agent", action="store_true", help="issue an agent token")

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        try:
            user = _get_or_create_user(options["user"], create=options["create"])
            brain, is_new = _get_or_create_brain(user, options["brain"], create=options["create"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None

        role = Role(options["role"]) if options["role"] else None
        if role is None and role_in(user, brain) is None:
            if not options["create"]:
                raise CommandError(
                    f"{user} has no role in '{brain.slug}'. Add --role to grant one."
                )
            role = Role.MANAGER if is_new else Role.WRITER
        if role and not brain.is_personal:
            set_role(brain, user, role)
            audit.record_by_server(brain.pk, "member.grant", brain, role=role, user=user.pk)

        kind = Token.Kind.AGENT if options["agent"] else Token.Kind.PERSONAL
        request = CreateTokenInput(name="Command line", kind=kind, reaches_personal_brain=True)
        actor = actor_for_user(user, brain.slug, Surface.SERVER)
        device = get_or_create_device(user, request.name)
        self.stdout.write(issue_token(actor, request, device).token)


def _get_or_create_user(username: str, *, create: bool) -> User:
    if user := find_user(username):
        if not user.is_active:
            raise CommandError(f"{username} is deactivated. Activate the account in admin first.")
        return user
    if not create:
        raise CommandError(f"There is no user '{username}'. Add --create to make one.")
    user = User(username=username)
    user.set_unusable_password()
    user.full_clean()
    user.save()
    audit.record_by_server(None, "user.create", user)
    return user


def _get_or_create_brain(user: User, slug: str, *, create: bool) -> tuple[Brain, bool]:
    if slug == PERSONAL_SLUG:
        return personal_brain_of(user), False
    if brain := Brain.objects.filter(slug=slug).first():
        return brain, False
    if not create:
        raise CommandError(f"There is no Brain '{slug}'. Add --create to make one.")
    Brain(slug=slug, name=slug).clean_fields()
    brain = add_brain(slug=slug, name=slug)
    audit.record_by_server(brain.pk, "brain.create", brain)
    return brain, True
