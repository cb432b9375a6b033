"""Scheduled jobs."""

import logging
from datetime import timedelta

from django.utils import timezone

from brains.models import Brain
from memory.access import capture_policy_of
from recollect_client._shared.upstream.model import NotSent
from recollect_client._shared.upstream.vault import keep_signed_in
from tools.calls import lifecycle, vectors
from tools.connections import accounts
from tools.connections.credentials import vault_login
from tools.groups.services import remove_expired_grants
from tools.models import Account, Call, Vault

logger = logging.getLogger(__name__)


def sweep() -> None:
    """End what has expired, queue tools to be embedded, and keep Vault's tokens from lapsing."""
    remove_expired_grants()
    vectors.request_embedding()
    lifecycle.expire(Call.objects.all())
    # Access also ends without a word to this app, as when a user is deactivated.
    accounts.end_accounts_without_access(None, Account.objects.all())
    accounts.discard_soon()
    for vault in Vault.objects.filter(role_id=""):
        try:
            keep_signed_in(vault_login(vault))
        except NotSent as error:
            logger.warning("The token for %s was not renewed. %s", vault, error)


def discard_accounts() -> None:
    accounts.discard_due_accounts()


def expire_contents() -> None:
    """Clear the arguments and results of calls older than the Brain keeps raw sessions."""
    for brain in Brain.objects.filter(pk__in=Call.objects.values("brain")):
        cutoff = timezone.now() - timedelta(days=capture_policy_of(brain).retention_days)
        old = brain.calls.filter(finished_at__lt=cutoff).exclude(arguments="")
        old.update(arguments="", result="", late_state="")


def embed_tools() -> None:
    vectors.run_embedding_job()
