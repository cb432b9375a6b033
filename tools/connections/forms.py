"""The portal's forms for connections."""

import re
from typing import Any

from django import forms

from brains.forms import EditForm
from tools.models import Connection

_ADDRESS_WITHOUT_SCHEME = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+\S*|/\S*)")


class AddressForm(EditForm):
    address = forms.CharField(
        help_text="An https:// address of a Streamable HTTP server, or a stdio server's command."
    )
    runs_on = forms.ChoiceField(required=False)
    secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown. A runner finds its secrets itself.",
    )
    vault_path = forms.CharField(
        label="Or its path in Vault", required=False, help_text="Such as teams/shop/jira#token."
    )
    header = forms.CharField(
        required=False, help_text="Leave it empty to send the secret as a bearer token."
    )

    def __init__(self, *args: Any, runners: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["runs_on"].choices = [  # type: ignore[attr-defined]
            ("", "The service for an address, each caller's device for a command"),
            (Connection.SERVICE, "The service"),
            (Connection.DEVICE, "Each caller's own device"),
            *((name, f"The runner {name}") for name in runners),
        ]

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        if _ADDRESS_WITHOUT_SCHEME.fullmatch(address):
            raise forms.ValidationError("Begin an address with https://, or a command with ./")
        return address

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if self.errors:
            return {}
        is_url = values["address"].lower().startswith(("http://", "https://"))
        values["url" if is_url else "command"] = values.pop("address")
        secret, header = values.pop("secret"), values.pop("header")
        path, _, key = values.pop("vault_path").partition("#")
        keeps_header = header == (self.initial.get("header") or "")
        drops_credential = values.pop("drops_credential", False)
        if secret or path:
            given = {"secret": secret, "vault_path": path, "vault_key": key, "header": header}
            values["credential"] = {name: value for name, value in given.items() if value}
            if keeps_header:
                values["credential"]["scheme"] = self.initial.get("scheme")
        elif drops_credential:
            values["credential"] = None
        elif not keeps_header:
            raise forms.ValidationError("Give the secret, or its path in Vault, with the header.")
        return values


class NewConnectionForm(AddressForm):
    name = forms.CharField(max_length=60, help_text="What agents call it, such as jira.")
    group = forms.CharField(
        required=False, help_text="Rights are given on groups. Empty makes one of the same name."
    )
    environment = forms.CharField(
        required=False, help_text="Limits the group to one, such as staging."
    )
    field_order = ["name", "address", "runs_on", "group", "environment"]


class EditConnectionForm(AddressForm):
    drops_credential = forms.BooleanField(label="Remove the credential", required=False)
    timeout_seconds = forms.IntegerField(label="Timeout in seconds")
    calls_per_minute = forms.IntegerField(label="Calls a minute, for each user")
