import pytest
from django.db import IntegrityError

from brains.models import AuditEvent
from tests.support.sessions import HostSession, prompt


def test_a_write_is_logged_with_its_user_token_and_surface(writer):
    claim = writer.agent("memory.contribute", text="A note.")["id"]
    event = AuditEvent.objects.get(action="memory.contribute")
    assert (event.user, str(event.token_id), event.surface) == (
        writer.user,
        writer.agent.id,
        "rest",
    )
    assert event.target == f"claim:{claim}"


def test_the_log_holds_no_content(writer):
    writer.api("source.import", title="KESTREL", ref="KESTREL", text="KESTREL")
    writer.api("memory.contribute", text="KESTREL")
    writer.api("workspace.start_task", title="KESTREL")
    HostSession(writer.agent).play(prompt("Remember: KESTREL is the code name."))
    assert AuditEvent.objects.filter(action="memory.learn").exists()
    assert "KESTREL" not in str(list(AuditEvent.objects.values()))


@pytest.mark.parametrize("change", [lambda log: log.update(action="x"), lambda log: log.delete()])
def test_the_database_refuses_to_change_the_log(writer, change):
    with pytest.raises(IntegrityError, match="append-only"):
        change(AuditEvent.objects.all())
