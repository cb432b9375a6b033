"""Turns an export's comments and proposals into rows."""

from uuid import UUID

from brains.models import Brain
from config.exports import records
from config.exports.reading import Export
from config.exports.rows import References, Rows
from memory.models import Comment, PageRevision, Proposal


def load_comments(export: Export, known: References) -> None:
    rows = Rows()
    pages_of_threads: dict[UUID, UUID] = {}
    for place, record in rows.in_batches(export, records.Comment):
        if record.thread is None:
            pages_of_threads[record.id] = record.page
        elif pages_of_threads.get(record.thread) != record.page:
            raise place.error("thread: No earlier line begins that thread on the same page.")
        rows.add(place, known.row(Comment, record, place))


def load_proposals(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    revisions = PageRevision.objects.filter(page__brain=brain)
    pages: dict[UUID | None, UUID] = dict(revisions.values_list("source", "page"))
    for place, record in rows.in_batches(export, records.Proposal):
        proposal = known.row(Proposal, record, place, brain=brain)
        named = [each for each in (proposal.base_id, proposal.result_id) if each]
        if any(pages.get(each) != proposal.page_id or each not in pages for each in named):
            raise place.error("Its base or its result is not a revision of its page.")
        if record.page and not record.base and record.status == "open":
            raise place.error("base: An open proposal for a page needs one.")
        rows.add(place, proposal)
