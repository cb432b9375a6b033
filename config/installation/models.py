from django.db import models


class Installation(models.Model):
    """The one row that tells a starting machine whether its secret key is the right one."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    key_fingerprint = models.CharField(max_length=64)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "installation"
