"""A client's sign-in, from consent through each refresh to its end."""

from datetime import timedelta

from allauth.idp.oidc.models import Client
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.access import role_in
from brains.core.actors import Actor, Right
from brains.core.throttling import throttle_rows
from brains.models import Device, OAuthCredential, Token
from brains.oauth.errors import OAuthError
from brains.schemas import CreateTokenInput
from brains.services.tokens import issue_renewal, issue_token, unused_device_name

# Two windows of one client may refresh at once, so a reuse this soon is not taken for theft.
_REUSE_GRACE = timedelta(minutes=1)
_REFRESHES_PER_MINUTE = 30


def grant_access(
    actor: Actor, client: Client, code: str, *, read_only: bool, reaches_personal_brain: bool
) -> None:
    """Issue the lasting agent token that the user has consented to, and tie the code to it."""
    actor.require(Right.ACCOUNT)
    device = _device_for(actor.user, client)
    request = CreateTokenInput(
        name=device.name,
        kind=Token.Kind.AGENT,
        read_only=read_only,
        reaches_personal_brain=reaches_personal_brain,
    )
    life = timedelta(seconds=settings.IDP_OIDC_AUTHORIZATION_CODE_EXPIRES_IN)
    OAuthCredential.objects.create(
        digest=Token.digest_of(code),
        token_id=issue_token(actor, request, device).id,
        client=client,
        expires_at=timezone.now() + life,
    )


def _device_for(user: User, client: Client) -> Device:
    """Return the client's own device. It is never found by name, which the client chooses."""
    key = f"{Device.OAUTH_KEY_PREFIX}{client.pk}"
    if known := user.devices.filter(key=key).first():
        return known
    name = unused_device_name(user, f"{client.name[:75]} (MCP client)")
    return user.devices.create(name=name, key=key)


def end_if_reused(secret: str) -> None:
    """End a sign-in whose spent code or refresh token has come back: two parties hold it."""
    spent = _credentials(secret).filter(spent_at__lt=timezone.now() - _REUSE_GRACE)
    end_sign_ins(spent, "reused")


def lock_credential(secret: str, slug: str | None) -> OAuthCredential:
    """Return an unspent code or refresh token whose access still stands, locked until commit."""
    usable = _credentials(secret).filter(
        spent_at=None, expires_at__gt=timezone.now(), token__revoked_at=None
    )
    credential = usable.select_for_update(of=["self"]).select_related("token").first()
    if credential is None or role_in(credential.token.user, credential.token.brain) is None:
        message = "This code or refresh token is unknown, used, expired or revoked. Sign in again."
        raise OAuthError("invalid_grant", message)
    if slug and not credential.token.brain.answers_to(slug):
        raise OAuthError("invalid_target", "This sign-in is for another Brain. Sign in again.")
    earlier = credential.token.oauth_credentials.all()
    throttle_rows(earlier, "spent_at", _REFRESHES_PER_MINUTE, "This client refreshes too often.")
    return credential


def redeem(credential: OAuthCredential, refresh_token: str, life: timedelta) -> str:
    """Replace a credential with the next refresh token, and return a new access token."""
    now = timezone.now()
    credential.spent_at = now
    credential.save(update_fields=["spent_at"])
    OAuthCredential.objects.create(
        digest=Token.digest_of(refresh_token),
        token=credential.token,
        client=credential.client,
        expires_at=now + timedelta(seconds=settings.IDP_OIDC_REFRESH_TOKEN_EXPIRES_IN),
    )
    return issue_renewal(credential.token, life).token


def sign_out(secret: str) -> None:
    """End the sign-in to which an access token or a refresh token belongs, if there is one."""
    by_access_token = OAuthCredential.objects.filter(
        token__renewals__digest=Token.digest_of(secret)
    )
    for credentials in (_credentials(secret), by_access_token):
        end_sign_ins(credentials, "signed_out")


@transaction.atomic
def end_sign_ins(credentials: QuerySet[OAuthCredential], reason: str) -> int:
    """Revoke the lasting tokens behind these credentials, and return how many were live."""
    tokens = list(Token.objects.filter(pk__in=credentials.values("token"), revoked_at=None))
    for token in tokens:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        audit.record_by(None, "token.revoke", token, user=token.user_id, reason=reason)
    return len(tokens)


def _credentials(secret: str) -> QuerySet[OAuthCredential]:
    return OAuthCredential.objects.filter(digest=Token.digest_of(secret))
