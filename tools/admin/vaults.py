from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest

from brains.admin_base import (
    Audited,
    SuperusersOnly,
    annotation,
    count_of,
)
from brains.sealing import seal
from tools.admin._fields import InSharedBrain
from tools.models import (
    Vault,
    VaultPrefix,
)


class VaultForm(forms.ModelForm[Vault]):
    secret = forms.RegexField(
        r"^[!-~]+$",
        label="Token or AppRole secret id",
        strip=True,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown. Leave it empty to keep the stored one.",
    )

    def clean_secret(self) -> str:
        # Otherwise whoever may edit the address could have the secret sent to themselves.
        if not self.cleaned_data["secret"] and {"address", "role_id"} & set(self.changed_data):
            raise forms.ValidationError("A new address or role needs its secret.")
        return str(self.cleaned_data["secret"])


class PrefixInline(SuperusersOnly, InSharedBrain, admin.TabularInline[VaultPrefix, Vault]):
    model = VaultPrefix
    autocomplete_fields = ["brain"]
    extra = 1


@admin.register(Vault)
class VaultAdmin(SuperusersOnly, Audited):
    """Whoever can move a prefix can read the secrets of another Brain."""

    form = VaultForm
    list_display = ["name", "address", "namespace", "signs_in_with", "brains"]
    search_fields = ["name", "address"]
    inlines = [PrefixInline]

    brains = annotation("brain_count", "Brains")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Vault]:
        prefixes = VaultPrefix.objects.filter(vault=OuterRef("pk"))
        rows: QuerySet[Vault] = super().get_queryset(request)
        return rows.annotate(brain_count=count_of(prefixes))

    def signs_in_with(self, vault: Vault) -> str:
        return "AppRole" if vault.role_id else "Token"

    def save_model(self, request: HttpRequest, obj: Vault, form: Any, change: bool) -> None:
        if secret := form.cleaned_data["secret"]:
            obj.sealed_secret = seal(secret)
        obj.save()
