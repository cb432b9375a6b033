"""Scheduled jobs."""

from datetime import timedelta
from io import StringIO

from allauth.idp.oidc.models import Client
from django.core.management import call_command
from django.utils import timezone

from brains.models import OAuthCredential
from brains.oauth.services import end_sign_ins

_UNUSED_LIFE = timedelta(days=1)


def delete_lapsed() -> None:
    """End the sign-ins that were not refreshed in time, and delete clients that nobody uses."""
    now = timezone.now()
    end_sign_ins(OAuthCredential.objects.filter(spent_at=None, expires_at__lt=now), "lapsed")
    OAuthCredential.objects.filter(expires_at__lt=now - _UNUSED_LIFE).delete()
    unused = Client.objects.exclude(pk__in=OAuthCredential.objects.values("client"))
    unused.filter(created_at__lt=now - _UNUSED_LIFE).delete()
    call_command("oidc_cleartokens", stdout=StringIO())
