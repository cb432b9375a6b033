from django.conf import settings
from django.contrib import admin, messages
from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from brains import audit
from brains.admin_base import (
    ConsoleAdmin,
    Effect,
    ReadOnly,
)
from brains.portal import signed_in
from memory.embeddings import embedding, vectors
from memory.embeddings.vector_status import status_of
from memory.models import (
    Entry,
    Generation,
)


@admin.register(Generation)
class GenerationAdmin(ReadOnly, ConsoleAdmin):
    heading = "Embeddings"
    list_display = ["model_name", "dimensions", "progress", "started_at"]
    fields = ["model_name", "dimensions", "progress", "started_at", "checked_at"]
    actions = ["retry_refused", "re_embed"]

    @admin.display(description="Model")
    def model_name(self, generation: Generation) -> str:
        """The row holds only a digest, so the name is known only of the model that is loaded."""
        if not (embedder := embedding.current()):
            return "A model that is not loaded"
        return settings.EMBEDDING_MODEL if embedder.name == generation.model else "An earlier model"

    def progress(self, generation: Generation) -> str:
        status = status_of(Entry.objects.all())
        return f"{status.done:,} of {status.total:,}, {status.refused:,} refused ({status.state})"

    @admin.action(description="Offer refused texts again", permissions=["administer"])
    def retry_refused(self, request: HttpRequest, generations: QuerySet[Generation]) -> None:
        with transaction.atomic():
            for generation in generations:
                audit.record_in_admin(signed_in(request), "embeddings.retry", generation)
                vectors.retry_refused()
                self.message_user(request, "The refused texts are queued.", messages.SUCCESS)

    @admin.action(description="Re-embed everything…", permissions=["administer"])
    def re_embed(
        self, request: HttpRequest, generations: QuerySet[Generation]
    ) -> HttpResponse | None:
        if not embedding.is_enabled():
            reason = "Embedding is off, so nothing would replace the vectors. Set a model first."
            self.message_user(request, reason, messages.ERROR)
            return None
        if not self.is_confirmed(request):
            return self.ask_to_confirm(
                request,
                generations,
                lambda generation: Effect(self.model_name(generation), [self.progress(generation)]),
                verb="Re-embed everything",
                warning="Every Brain's vectors are dropped and made anew. Until then, "
                "recall finds less by meaning.",
            )
        try:
            with transaction.atomic():
                for generation in generations:
                    audit.record_in_admin(signed_in(request), "embeddings.rebuild", generation)
                    vectors.embed_everything_again()
        except OperationalError:
            reason = "The vectors are in use, as by a backup. Nothing was changed. Try again."
            self.message_user(request, reason, messages.ERROR)
        else:
            self.message_user(request, "Re-embedding has begun.", messages.SUCCESS)
        return None
