import secrets
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction

from brains import audit
from brains.locks import hold_until_commit

DEFAULT_OWNER = "admin"


@dataclass(frozen=True)
class Owner:
    username: str
    generated_password: str | None = None


def user_called(username: str) -> User | None:
    """Case is ignored, as at sign-in, unless an account has exactly this name."""
    namesakes = list(User.objects.filter(username__iexact=username).order_by("pk"))
    exact = [user for user in namesakes if user.username == username]
    return next(iter(exact or namesakes), None)


@transaction.atomic
def ensure_owner(username: str | None, password: str | None) -> Owner:
    """Create the first administrator, unless the installation already has one."""
    hold_until_commit("owner")
    if existing := User.objects.filter(is_superuser=True).order_by("pk").first():
        return Owner(existing.username)
    generated = None if password else secrets.token_urlsafe(12)
    owner, _ = User.objects.get_or_create(username=username or DEFAULT_OWNER)
    owner.is_staff = owner.is_superuser = True
    owner.set_password(password or generated)
    owner.save()
    audit.record_by_server(None, "user.create_owner", owner)
    return Owner(owner.username, generated)
