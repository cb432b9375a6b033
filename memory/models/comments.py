"""Comments on wiki pages. They have no source, so nothing recalls or cites them."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from memory.models.pages import Page


class Comment(models.Model):
    """A comment that begins a thread, or a reply in one."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    page = models.ForeignKey(Page, models.CASCADE, related_name="comments")
    thread = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="replies", help_text="None for the first."
    )
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField(blank=True, help_text="Empty if it was deleted, but has replies.")
    created_at = models.DateTimeField(default=timezone.now)
    edited_at = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )

    def __str__(self) -> str:
        return f"Comment {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        path = self.page.get_absolute_url()
        if self.first.resolved_at:
            path = reverse("page_comments", args=[self.page.brain.slug, self.page_id])
        return f"{path}#comment-{self.pk}"

    @property
    def first(self) -> "Comment":
        """The comment that began its thread, and stands for it."""
        return self.thread or self


class CommentNotice(models.Model):
    """Tells a user of a comment that mentions them, or that answers in a thread of theirs."""

    comment = models.ForeignKey(Comment, models.CASCADE, related_name="notices", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    is_mention = models.BooleanField()
    is_done = models.BooleanField(default=False, help_text="Kept, so that no edit tells twice.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["comment", "user"], name="comment_notice_unique")
        ]
        indexes = [
            models.Index(fields=["user"], condition=Q(is_done=False), name="comment_notice_waiting")
        ]

    def __str__(self) -> str:
        return f"Comment notice {self.pk}"
