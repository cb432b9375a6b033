"""Rules that limit the arguments of a connection's tools."""

import json
import uuid

from django.db import models

from tools.models.connections import Connection


class ArgumentRule(models.Model):
    """A limit on one argument. It names its tools, so it outlasts their going and coming back."""

    class Kind(models.TextChoices):
        ONE_OF = "one_of", "must be one of"
        UNDER = "under", "must be a path under"
        ABSENT = "absent", "must be left out"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="rules")
    tools = models.JSONField(default=list, help_text="Empty for all, later ones included.")
    except_tools = models.JSONField(default=list)
    argument = models.CharField(max_length=200, help_text="With dots, if it is nested.")
    kind = models.CharField(max_length=10, choices=Kind)
    values = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["created_at"]
        default_permissions = ["view"]

    def __str__(self) -> str:
        values = ", ".join(json.dumps(value, ensure_ascii=False) for value in self.values)
        return f"{self.argument} {self.Kind(self.kind).label} {values}".rstrip()

    def covers(self, tool: str) -> bool:
        return tool in self.tools if self.tools else tool not in self.except_tools
