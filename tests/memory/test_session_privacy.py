import pytest

from memory import access
from memory.models import IndexPartition, SharedBy, Source
from tests.support.sessions import HostSession, prompt


@pytest.mark.parametrize(
    ("shared_by", "brain_shares", "is_shared"),
    [
        ("", False, False),
        ("", True, False),
        (SharedBy.BRAIN, False, False),
        (SharedBy.BRAIN, True, True),
        (SharedBy.AUTHOR, False, True),
    ],
)
def test_one_rule_decides_for_a_session_its_row_and_its_index(
    shop, writer, reader, shared_by, brain_shares, is_shared
):
    HostSession(writer.agent).post(prompt("Where are the invoices kept?"))
    shop.share_sessions = brain_shares
    shop.save()
    for model in (Source, IndexPartition):
        model.objects.update(shared_by=shared_by)

    assert access.is_private(Source.objects.get()) is not is_shared
    for user, may_read in ((writer.user, True), (reader.user, is_shared)):
        assert access.sources_in_any_brain(user).exists() is may_read
        assert access.partitions_visible_to(user, [shop.pk]).exists() is may_read
