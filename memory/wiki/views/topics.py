from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from memory.wiki.operations import INSPECT_TOPIC, LIST_TOPICS


@in_brain
def topics(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "wiki/topics.html", {"topics": invoke(LIST_TOPICS, actor, {})})


@in_brain
def topic(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "repository", "folder", "subject", "kind", "start")
    context = {"topic": invoke(INSPECT_TOPIC, actor, filters), "now": timezone.now()}
    return render(request, "wiki/topic.html", context)
