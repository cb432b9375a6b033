from typing import Any

from allauth.socialaccount.models import SocialApp
from django import forms
from django.conf import settings

from brains.models import GroupMapping
from brains.sealing import seal
from brains.sso import environment, providers
from brains.sso.environment import BRANDS, OIDC


class ProviderForm(forms.ModelForm[SocialApp]):
    """A SocialApp, with fields in place of its JSON settings."""

    provider = forms.ChoiceField(label="Kind", choices=[(OIDC, "OpenID Connect"), *BRANDS.items()])
    name = forms.CharField(max_length=40, help_text="The button says “Continue with” this name.")
    client_id = forms.CharField(label="Client ID", max_length=191)
    client_secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted and never shown. Leave it empty to keep the stored one.",
    )
    allowed_domains = forms.CharField(
        required=False,
        help_text="Anyone with a verified address in one of these gets an account. "
        "Everyone else then needs a superuser's invitation.",
    )
    provider_id = forms.SlugField(
        label="Short name",
        max_length=60,
        required=False,
        help_text="Such as “okta”. It is part of the redirect URI, and cannot be changed.",
    )
    server_url = forms.CharField(
        label="Issuer URL", required=False, help_text="Such as https://id.example.com/realms/staff."
    )
    scope = forms.CharField(label="Scopes", required=False, initial=environment.DEFAULT_SCOPES)
    groups_claim = forms.CharField(
        required=False,
        initial=environment.DEFAULT_GROUPS_CLAIM,
        help_text="Dots lead into nested claims, as in realm_access.roles.",
    )
    trusts_addresses = forms.BooleanField(
        label="Trust addresses that are not marked either way",
        required=False,
        help_text="For a provider that sends no email_verified claim, and whose users cannot "
        "choose their address. Such an address can sign up, but never links accounts.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, forms.CharField):
                field.widget.attrs["class"] = "vTextField"
        if self.instance.pk:
            # Linked identities and mappings name the provider by these.
            self.fields["provider"].disabled = self.fields["provider_id"].disabled = True
        for name, value in self.instance.settings.items():
            if name in self.fields:
                self.initial[name] = " ".join(value) if isinstance(value, list) else value

    def clean_client_secret(self) -> str:
        if not self.cleaned_data["client_secret"] and not self.instance.pk:
            raise forms.ValidationError("Give the client secret that the provider issued.")
        return str(self.cleaned_data["client_secret"])

    def clean_allowed_domains(self) -> list[str]:
        try:
            return environment.parse_domains(self.cleaned_data["allowed_domains"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if values.get("provider") == OIDC:
            self._check_oidc(values)
        elif "provider" in values:
            values["provider_id"] = ""
            if not self.instance.pk and values["provider"] in providers.configured():
                self.add_error("provider", f"{BRANDS[values['provider']]} is already set up.")
        return values

    def _check_oidc(self, values: dict[str, Any]) -> None:
        try:
            values["server_url"] = environment.parse_issuer(values.get("server_url", ""))
        except ValueError as error:
            self.add_error("server_url", str(error))
        if self.instance.pk or "provider_id" not in values:
            return
        if not values["provider_id"]:
            self.add_error("provider_id", "An OpenID Connect provider needs a short name.")
        elif values["provider_id"] in {*providers.configured(), *BRANDS, OIDC, environment.OIDC_ID}:
            self.add_error("provider_id", "That name is taken or reserved. Choose another.")

    def save(self, commit: bool = True) -> SocialApp:
        values, stored = self.cleaned_data, self.instance.settings
        stored["allowed_domains"] = values["allowed_domains"]
        if values["client_secret"]:
            stored["sealed_secret"] = seal(values["client_secret"])
        if values["provider"] == OIDC:
            stored["scope"] = environment.parse_scopes(values["scope"])
            for name in ("server_url", "groups_claim", "trusts_addresses"):
                stored[name] = values[name]
        return super().save(commit)


def _providers_with_groups() -> list[tuple[str, str]]:
    apps = providers.configured().items()
    return [(provider, app.name) for provider, app in apps if app.provider == OIDC]


class GroupMappingForm(forms.ModelForm[GroupMapping]):
    provider = forms.ChoiceField(
        choices=_providers_with_groups, help_text="GitHub and Google send no groups."
    )


def redirect_uri_patterns() -> str:
    accounts = f"{settings.PUBLIC_URL}/accounts"
    return (
        f"{accounts}/oidc/SHORT-NAME/callback/, {accounts}/github/callback/ "
        f"or {accounts}/google/callback/"
    )
