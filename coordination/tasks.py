"""Scheduled jobs."""

from datetime import timedelta

from django.utils import timezone

from coordination.models import Presence


def delete_lapsed() -> None:
    """Delete presences that expired a week ago, with their notes and alerts."""
    Presence.objects.filter(expires_at__lt=timezone.now() - timedelta(days=7)).delete()
