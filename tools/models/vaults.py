from django.core.validators import RegexValidator
from django.db import models

from brains.models import Brain

# No step is `..`, and nothing in it means anything in a URL.
VAULT_PATH = r"^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$"
_PATH = RegexValidator(VAULT_PATH, "Give a path such as teams/shop, with no slash at either end.")


class Vault(models.Model):
    name = models.SlugField(max_length=60, unique=True)
    address = models.CharField(
        max_length=500,
        validators=[
            RegexValidator(
                r"^https?://[^\s/@?#]+/?$", "Give one such as https://vault.example:8200."
            )
        ],
    )
    namespace = models.CharField(max_length=200, blank=True, validators=[_PATH])
    role_id = models.CharField(
        "AppRole role id", max_length=200, blank=True, help_text="Leave it empty to use a token."
    )
    sealed_secret = models.TextField(editable=False)

    def __str__(self) -> str:
        return self.name


class VaultPrefix(models.Model):
    brain = models.OneToOneField(Brain, models.CASCADE, related_name="vault_prefix")
    vault = models.ForeignKey(Vault, models.CASCADE, related_name="prefixes")
    mount = models.CharField(
        max_length=200, default="secret", validators=[_PATH], help_text="Of a KV version 2 engine."
    )
    prefix = models.CharField(
        max_length=300,
        validators=[_PATH],
        help_text="The Brain's connections can read only below it.",
    )

    class Meta:
        verbose_name_plural = "vault prefixes"

    def __str__(self) -> str:
        return f"{self.mount}/{self.prefix}"
