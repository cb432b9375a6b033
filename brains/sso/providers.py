"""The providers that people can sign in through, from the environment and from admin."""

from allauth.socialaccount.models import SocialApp
from django.conf import settings
from django.urls import reverse

from brains.core.crypto import CannotDecrypt, decrypt_secret
from brains.core.errors import NotFound, StateConflict
from brains.sso.environment import OIDC


def id_of(app: SocialApp) -> str:
    """Return the id by which allauth names the provider on a linked identity."""
    return str(app.provider_id or app.provider)


def from_environment() -> dict[str, SocialApp]:
    apps = [SocialApp(**fields) for fields in settings.SSO_PROVIDERS]
    return {id_of(app): app for app in apps}


def configured() -> dict[str, SocialApp]:
    apps = from_environment()
    for app in SocialApp.objects.order_by("name"):
        apps.setdefault(id_of(app), app)
    return apps


def names() -> dict[str, str]:
    return {provider: app.name for provider, app in configured().items()}


def with_secret(provider: str) -> SocialApp:
    app = configured().get(provider)
    if app is None:
        raise NotFound("This server has no such sign-in provider.")
    # In the settings, because an encrypted secret can outgrow allauth's column.
    if encrypted := app.settings.get("sealed_secret"):
        try:
            app.secret = decrypt_secret(encrypted)
        except CannotDecrypt:
            raise StateConflict(
                f"The client secret of {app.name} was stored under another secret key. "
                "An administrator must enter it again."
            ) from None
    return app


def allowed_domains(app: SocialApp) -> list[str]:
    return [*settings.SSO_ALLOWED_DOMAINS, *app.settings.get("allowed_domains", [])]


def is_sign_up_restricted() -> bool:
    """Return whether an administrator has limited sign-up, by domain or by refusing passwords."""
    if settings.SSO_ONLY or settings.SSO_ALLOWED_DOMAINS:
        return True
    return any(map(allowed_domains, configured().values()))


def redirect_uri(app: SocialApp) -> str:
    arguments = [app.provider_id] if app.provider == OIDC else []
    return f"{settings.PUBLIC_URL}{reverse(f'{app.provider}_callback', args=arguments)}"
