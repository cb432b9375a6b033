from datetime import timedelta

from tests.support.sessions import HostSession, fetched, passes, prompt


def backfill(caller, *events, days_ago=0):
    session = HostSession(caller)
    session.clock -= timedelta(days=days_ago)
    stamped = [session.stamp(event) for event in events]
    caller("plugin.capture", session=session.session, events=stamped, backfill=True)
    return session


def test_it_lists_only_ones_own_backfilled_sessions_even_where_sessions_are_shared(
    shop, writer, teammate
):
    shop.share_sessions = True
    shop.save()
    own = backfill(writer.agent, prompt("é" * 1000), passes("make", "ok " * 999), fetched("Page"))
    backfill(teammate.agent, prompt("Theirs"))
    HostSession(writer.agent).post(prompt("Live"))

    (item,) = writer.agent("plugin.backfilled")["items"]

    assert (item["task"], item["passages"], item["size"]) == (own.task, 3, 2000 + 800)
    writer.api("source.erase", id=item["id"])
    assert writer.agent("plugin.backfilled")["items"] == []


def test_it_pages_latest_first_and_takes_a_date(writer):
    old, new = (backfill(writer.agent, prompt("Hi"), days_ago=days) for days in (9, 1))

    first = writer.agent("plugin.backfilled", limit=1)
    second = writer.agent("plugin.backfilled", limit=1, cursor=first["next"])
    recent = writer.agent("plugin.backfilled", since=(old.clock + timedelta(days=1)).isoformat())

    assert [page["items"][0]["task"] for page in (first, second)] == [new.task, old.task]
    assert recent["items"] == first["items"]


def test_an_event_is_known_from_ones_own_sessions_only_and_only_at_the_same_time(writer, teammate):
    event = HostSession(writer.agent).stamp(prompt("Shared"))

    backfill(teammate.agent, event)
    for each in (event, event, event | {"at": "2020-01-01T00:00:00Z"}):
        backfill(writer.agent, each)

    assert len(writer.agent("plugin.backfilled")["items"]) == 2
