"""The portal's forms for connections."""

import re
from typing import Any

from django import forms

from brains.forms import EditForm, SecretInput
from recollect_client._shared.text import decode_text
from tools.connections.schemas import CONFIGURATION_CHARACTERS
from tools.models import Auth, Connection

_ADDRESS_WITHOUT_SCHEME = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+\S*|/\S*)")
_OAUTH_FIELDS = ("client_id", "scopes", "private_host")
_WITH_OAUTH = (Auth.OAUTH, Auth.SHARED_OAUTH)
# The stylesheet shows each of these fields only while one of its ways to sign in is chosen, and
# none of them for a connection that a runner starts.
_SHOWN_FOR = {
    **dict.fromkeys(("secret", "vault_path"), (Auth.CREDENTIAL, *_WITH_OAUTH)),
    "header": (Auth.CREDENTIAL, Auth.PERSONAL_KEY),
    **dict.fromkeys(_OAUTH_FIELDS, _WITH_OAUTH),
}
_TOO_LONG = f"It exceeds {CONFIGURATION_CHARACTERS:,} characters. Give only the part with servers."


class AddressForm(EditForm):
    field_for = {
        "url": "address",
        "command": "address",
        "client_secret": "secret",
        "vault_key": "vault_path",
    }

    address = forms.CharField(help_text="A server's https:// address, or a stdio server's command.")
    runs_on = forms.ChoiceField(
        required=False,
        help_text="A device or a runner gets its secrets from recollect runner allow.",
    )
    auth = forms.ChoiceField(
        label="Signs in with",
        choices=Auth.choices,
        required=False,
        help_text="Given no secret, a server that asks for OAuth gets each user's own account.",
    )
    client_id = forms.CharField(
        label="OAuth client id",
        required=False,
        help_text="Leave it empty to register one.",
        error_messages={"invalid": "Give it in ASCII, without spaces."},
    )
    secret = forms.CharField(
        required=False,
        widget=SecretInput,
        help_text="For OAuth, the client secret. Stored encrypted, and never shown.",
    )
    vault_path = forms.CharField(
        label="Or its path in Vault",
        required=False,
        help_text="Such as teams/shop/jira#token.",
        error_messages={
            "invalid": "Give a path such as teams/shop/jira, with no slash at its ends."
        },
    )
    header = forms.CharField(
        required=False,
        help_text="Leave it empty to send a secret or key as a bearer token.",
        error_messages={"invalid": "Give only its name, such as X-API-Key."},
    )
    scopes = forms.CharField(
        label="OAuth scopes",
        required=False,
        help_text="Empty asks for those that it suggests.",
        error_messages={"invalid": "Give them in ASCII, with spaces between them and no quotes."},
    )
    private_host = forms.CharField(
        label="Private host for OAuth",
        required=False,
        help_text="If its authorization server is another host in your own network.",
        error_messages={"invalid": "Give only its name in lower case, such as sso.internal."},
    )

    def __init__(
        self, *args: Any, runners: list[str], is_superuser: bool = False, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.fields["runs_on"].choices = [  # type: ignore[attr-defined]
            ("", "The service, or for a command each caller's device"),
            (Connection.SERVICE, "The service"),
            (Connection.DEVICE, "Each caller's own device"),
            *((name, f"The runner {name}") for name in runners),
        ]
        for name, ways in _SHOWN_FOR.items():
            self.fields[name].widget.attrs["data-auth"] = " ".join(ways)
        if not is_superuser:
            self.fields["private_host"].widget = forms.HiddenInput()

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
        path, _, key = values.pop("vault_path").partition("#")
        given = {"secret": values.pop("secret"), "vault_path": path, "vault_key": key}
        secret = {name: value for name, value in given.items() if value}
        client = {name: values.pop(name) for name in _OAUTH_FIELDS}
        header, drops = values.pop("header"), values.pop("drops_credential", False)
        was = self.initial.get("auth", Auth.CREDENTIAL)
        auth = values.pop("auth") or was
        if values["runs_on"] not in ("", Connection.SERVICE):
            # The fields are hidden, but still hold what was chosen for the service.
            auth, secret, header = Auth.CREDENTIAL, {}, self.initial.get("header") or ""
        if auth != Auth.PERSONAL_KEY and {"secret", "vault_path"} <= secret.keys():
            raise forms.ValidationError("Give either the secret or its path in Vault, not both.")
        # Only what has changed, since changing how it signs in takes more than Manage.
        if auth != was:
            values["auth"] = auth
        if auth == Auth.CREDENTIAL:
            return values | self._credential(secret, header, drops=drops or auth != was)
        if auth == Auth.PERSONAL_KEY:
            return values | self._key_header(header, is_new=auth != was)
        if drops and not secret:
            client["client_id"] = ""
        return values | self._oauth(secret, client)

    def _credential(self, secret: dict[str, str], header: str, *, drops: bool) -> dict[str, Any]:
        if secret:
            return {"credential": secret | self._header(header)}
        if drops:
            return {"credential": None}
        if self._is_changed("header", header):
            raise forms.ValidationError("Give the secret, or its path in Vault, with the header.")
        return {}

    def _key_header(self, header: str, *, is_new: bool) -> dict[str, Any]:
        is_due = is_new or self._is_changed("header", header)
        return {"key_header": self._header(header)} if is_due else {}

    def _oauth(self, secret: dict[str, str], client: dict[str, str]) -> dict[str, Any]:
        if not (secret or any(self._is_changed(*each) for each in client.items())):
            return {}
        if "secret" in secret:
            secret["client_secret"] = secret.pop("secret")
        return {"oauth": client | secret}

    def _header(self, header: str) -> dict[str, Any]:
        """Return the header, with the stored scheme as long as the header is the same."""
        scheme = (
            {} if self._is_changed("header", header) else {"scheme": self.initial.get("scheme")}
        )
        return ({"header": header} if header else {}) | scheme

    def _is_changed(self, name: str, value: str) -> bool:
        return value != (self.initial.get(name) or "")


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


class KeyForm(forms.Form):
    key = forms.CharField(
        label="Your API key", widget=SecretInput, help_text="It is never shown again, to anyone."
    )
    url = forms.CharField(widget=forms.HiddenInput)


class _UnechoedTextarea(forms.Textarea):
    """Stays empty when its form is shown again, as a password field does."""

    def format_value(self, value: Any) -> None:
        return None


class ConfigurationForm(forms.Form):
    text = forms.CharField(
        label="Paste it",
        required=False,
        strip=False,
        widget=_UnechoedTextarea({"class": "source", "spellcheck": "false", "autocomplete": "off"}),
    )
    file = forms.FileField(label="Or choose the file", required=False)

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return {}
        file, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if bool(file) == bool(text.strip()):
            raise forms.ValidationError("Either paste the text or choose a file.")
        if file:
            # No encoding takes more than four bytes for a character.
            text = decode_text(file.read(4 * CONFIGURATION_CHARACTERS + 8))
        if text is None:
            raise forms.ValidationError("That is not a text file. Choose a .mcp.json.")
        if len(text) > CONFIGURATION_CHARACTERS:
            raise forms.ValidationError(_TOO_LONG)
        return {"text": text}
