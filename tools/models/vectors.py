"""What tools mean, as vectors for `mcp.discover`."""

from django.db import models
from pgvector.django import HalfVectorField

from memory.models import EmbeddingVersion
from tools.models.connections import Tool


class ToolVector(models.Model):
    """The vector of one definition of a tool. It goes when the embedding model changes."""

    tool = models.OneToOneField(Tool, models.CASCADE, primary_key=True, related_name="embedded")
    digest = models.CharField(max_length=64, help_text="Of the definition that was embedded.")
    version = models.ForeignKey(EmbeddingVersion, models.CASCADE, related_name="+")
    vector = HalfVectorField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Vector of tool {self.pk}"
