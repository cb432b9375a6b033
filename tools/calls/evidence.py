"""A call's outcome as a source that claims can cite, where its group's policy asks for that."""

import json

from memory.models import Origin, Passage, Source
from memory.sources.events import TEXT_CHARACTERS
from memory.sources.storing import store_passages
from recollect_client._redaction import scrub_and_clip
from recollect_client._upstream.model import text_of_result
from tools.models import Call, State


def keep_as_evidence(call: Call) -> Source | None:
    if not (call.result and call.connection and call.connection.group.keeps_evidence):
        return None
    name = f"{call.connection_name}.{call.tool}"
    source = Source.objects.create(
        brain=call.brain,
        kind=Source.Kind.OUTCOME,
        title=name,
        ref=f"call:{call.pk}",
        by_agent=True,
        author=call.user,
        device_id=call.token.device_id if call.token else None,
        repository_id=call.repository_id,
        environment=call.environment,
    )
    output = scrub_and_clip(text_of_result(json.loads(call.result)), TEXT_CHARACTERS)
    passage = Passage(
        kind=Passage.Kind.TOOL,
        origin=Origin.OUTSIDE,
        target=name,
        text=f"{name} {scrub_and_clip(call.arguments, 4000)}\n{output}".rstrip(),
        succeeded=call.state == State.SUCCEEDED,
        at=call.finished_at,
    )
    store_passages(source, [passage])
    return source
