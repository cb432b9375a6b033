from django.contrib.postgres.fields import ArrayField
from django.db import models


class Generation(models.Model):
    """The model that made every stored vector. There is one row; its successor has a higher id."""

    model = models.CharField(max_length=300, help_text="The embedder's name.")
    probe = ArrayField(models.FloatField(), help_text="Its vector for a fixed text.")
    started_at = models.DateTimeField(auto_now_add=True)
    checked_at = models.DateTimeField(
        auto_now=True, help_text="When a newly started worker last found the model to be its own."
    )

    def __str__(self) -> str:
        return f"Generation {self.pk}"

    @property
    def dimensions(self) -> int:
        return len(self.probe)
