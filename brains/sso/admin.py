"""Admin pages for sign-in providers, group mappings, linked identities and invitations."""

from typing import Any

from allauth.idp.oidc import models as oauth
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from brains import audit, operations
from brains.admin.grants import warn_of_unmanaged
from brains.core.admin import Audited, BrainFilter, InBrainAdmin, ReadOnly, SuperusersOnly
from brains.core.crypto import encrypt_secret
from brains.core.portal import signed_in
from brains.forms import SecretInput
from brains.models import Brain, GroupMapping, Invitation, Role
from brains.sso import environment, identities, providers
from brains.sso.environment import BRANDS, OIDC


class ProviderForm(forms.ModelForm[SocialApp]):
    """A SocialApp, with fields in place of its JSON settings."""

    provider = forms.ChoiceField(label="Kind", choices=[(OIDC, "OpenID Connect"), *BRANDS.items()])
    name = forms.CharField(max_length=40, help_text="The button says “Continue with” this name.")
    client_id = forms.CharField(label="Client ID", max_length=191)
    client_secret = forms.CharField(
        required=False,
        widget=SecretInput,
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
            stored["sealed_secret"] = encrypt_secret(values["client_secret"])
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


# allauth's own pages show client secrets, tokens and the seeds of second factors.
admin.site.unregister([Authenticator, SocialAccount, SocialApp, SocialToken])
# These would let staff make a client that needs no consent. MCP clients are listed as devices.
admin.site.unregister([oauth.Client, oauth.Token])


class SignInAdmin(SuperusersOnly, Audited):
    """For superusers only: with a provider or a mapping, one can be any user, in any group."""

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for row in queryset:
            self.delete_model(request, row)


@admin.register(SocialApp)
class ProviderAdmin(SignInAdmin):
    heading = "Sign-in providers"
    form = ProviderForm
    list_display = ["name", "kind", "domains", "redirect_uri"]
    search_fields = ["name", "provider_id"]
    readonly_fields = ["redirect_uri"]
    fieldsets = [
        (None, {"fields": ["provider", "name", "redirect_uri", "client_id", "client_secret"]}),
        ("Who gets an account", {"fields": ["allowed_domains"]}),
        (
            "OpenID Connect only",
            {"fields": ["provider_id", "server_url", "scope", "groups_claim", "trusts_addresses"]},
        ),
    ]

    @admin.display(ordering="provider")
    def kind(self, app: SocialApp) -> str:
        return BRANDS.get(app.provider, "OpenID Connect")

    @admin.display(description="Allowed domains")
    def domains(self, app: SocialApp) -> str:
        return ", ".join(providers.allowed_domains(app)) or "By invitation only"

    @admin.display(description="Redirect URI")
    def redirect_uri(self, app: SocialApp) -> str:
        if app.pk:
            return providers.redirect_uri(app)
        base = f"{settings.PUBLIC_URL}/accounts"
        oidc = f"{base}/oidc/SHORT-NAME/callback/"
        return f"{oidc}, {base}/github/callback/ or {base}/google/callback/"

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Add the identities and mappings that go too, which no foreign key leads to."""
        names, counts, lacking, protected = super().get_deleted_objects(objs, request)
        going = {providers.id_of(app) for app in objs} - set(providers.from_environment())
        stranded = identities.users_relying_on(going)
        counts |= {
            "linked identities": SocialAccount.objects.filter(provider__in=going).count(),
            "group mappings": GroupMapping.objects.filter(provider__in=going).count(),
        }
        if count := stranded.count():
            yours = ", yours among them" if stranded.contains(signed_in(request)) else ""
            names.append(
                format_html(
                    "<strong>Accounts left with no way to sign in: {}{}.</strong> They are kept, "
                    "but adding the provider again does not link them again. Each will need a "
                    "password from a superuser, on a server that takes passwords.",
                    count,
                    yours,
                )
            )
        return names, counts, lacking, protected

    def delete_model(self, request: HttpRequest, obj: SocialApp) -> None:
        """Delete its identities too, or a later provider of this name would inherit them."""
        provider = providers.id_of(obj)
        if provider not in providers.from_environment():
            for identity in SocialAccount.objects.filter(provider=provider):
                identities.delete_identity(identity)
            GroupMapping.objects.filter(provider=provider).delete()
        obj.delete()


@admin.register(GroupMapping)
class GroupMappingAdmin(SignInAdmin):
    form = GroupMappingForm
    list_display = ["provider_group", "provider", "group"]
    list_filter = ["provider"]
    search_fields = ["provider_group", "group__name"]
    autocomplete_fields = ["group"]

    def audit_details(self, obj: GroupMapping) -> dict[str, audit.Detail]:
        return {"group": obj.group_id, "provider": obj.provider}

    def save_model(self, request: HttpRequest, obj: GroupMapping, form: Any, change: bool) -> None:
        before = GroupMapping.objects.get(pk=obj.pk) if change else None
        obj.save()
        if before:
            self._release(request, before)

    def delete_model(self, request: HttpRequest, obj: GroupMapping) -> None:
        obj.delete()
        self._release(request, obj)

    def _release(self, request: HttpRequest, former: GroupMapping) -> None:
        group = former.group
        if count := identities.release_if_unmapped(group, former.provider, by=signed_in(request)):
            news = f"{former.provider} no longer maps to {group}. Members removed: {count}."
            self.message_user(request, news, messages.WARNING)
            warn_of_unmanaged(request, Brain.objects.filter(group_roles__group=group))


@admin.register(SocialAccount)
class IdentityAdmin(SignInAdmin):
    heading = "Linked identities"
    list_display = ["user", "provider", "uid", "last_login"]
    fields = ["user", "provider", "uid", "date_joined", "last_login"]
    list_filter = ["provider"]
    search_fields = ["user__username", "user__email", "uid"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_add_permission

    def delete_model(self, request: HttpRequest, obj: SocialAccount) -> None:
        identities.delete_identity(obj)


@admin.register(Invitation)
class InvitationAdmin(ReadOnly, InBrainAdmin):
    least_role = Role.MANAGER
    list_display = ["__str__", "label", "brain", "role", "state", "created_by", "accepted_by"]
    list_filter = ["role", ("brain", BrainFilter)]
    search_fields = ["label", "created_by__username", "accepted_by__username"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected invitations")
    def revoke(self, request: HttpRequest, invitations: QuerySet[Invitation]) -> None:
        self.invoke_on_each(request, operations.REVOKE_INVITATION, invitations)
