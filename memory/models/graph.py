from django.db import models

from brains.models import Brain


class GraphSummary(models.Model):
    """What a job last found in the part of a Brain's graph that all its members see."""

    brain = models.OneToOneField(Brain, models.CASCADE, primary_key=True, related_name="+")
    communities = models.JSONField(
        help_text="Each with its size and its most central nodes, as [id, centrality]."
    )
    computed_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "graph summaries"

    def __str__(self) -> str:
        return f"Graph of Brain {self.pk}"
