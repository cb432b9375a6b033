"""The rule for a root cause: the agent looked into a problem, and said firmly what causes it."""

import re
from collections.abc import Iterator, Sequence

from memory.claims.evidence import Evidence
from memory.language.sentences import is_question, is_supposition, sentences
from memory.language.specifics import identifiers_in, missing_from
from memory.language.stance import content_terms
from memory.learning.findings import Finding, quote_from
from memory.learning.passing import WORK_ORDER
from memory.learning.runs import Run
from memory.learning.turns import Turn, turns_of
from memory.models import Claim, Origin, Passage

_MOST_SENTENCES = 3
_MOST_RESULTS = 3

_NAMES_A_CAUSE = re.compile(
    r"""\b(?:root\ cause | caused\ by | culprit | traced | tracked\ (?:it|this)\ down | stems?\ from
      | (?:the|real|underlying|actual)\ (?:cause|reason|problem|issue|bug)(?:\ \w+){0,6}?(?:\ is
          |\ was|:)
      | (?:comes?|came|boils?)\ down\ to | turn(?:s|ed)\ out
      | (?:which|that|this)(?:\ is|'s)\ (?:why|what\ caus)
      | (?:that|this|which)\ explains | is\ to\ blame | found\ (?:it|the\ (?:cause|problem|bug
          |issue))
      | happen(?:s|ed)\ because | ^cause: | ^diagnosis:)""",
    re.IGNORECASE | re.VERBOSE,
)
_FOUND_NOTHING = re.compile(
    r"""\b(?:could(?:\ not|n't)|can(?:not|'t)|unable\ to|have(?:\ not|n't)|did(?:\ not|n't))
        \ (?:yet\ )?(?:determine|find|found|reproduce|confirm|tell|identif|say|pin|verif)
      | \b(?:unclear|unknown|unconfirmed|inconclusive|no\ (?:clear|obvious)|hypothes|theory
          |may\ (?:have|also)|appears?\ to)""",
    re.IGNORECASE | re.VERBOSE,
)
_REPORTS_A_PROBLEM = re.compile(
    r"""\?\?|\b(?:fail|break|broke|crash|slow|hang|stuck|wrong|missing|error|bug|leak|loop|twice
          |die[sd]
      | duplicat|time[sd]?\ ?out|timing\ out|keeps?\ \w+ing|stopp|empty|blank|stale|off\ by|spik
          |reject|flak|garbl
      | root\ cause|figure\ out|going\ on|debug|investigat|look\ into|dig\b|diagnos|too\ (?:high
          |low|big|many|long)
      | (?:does|did|is|are|wo|ca)n'?t\b|never|no\ (?:longer|space)|but\ not|takes?\ \d|[45]\d\ds?\b
      | why\b(?!'s\ there|\ (?:is|are)\ there|\ do\ we|\ did\ (?:we|you)))""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_A_TOUR = re.compile(
    r"""\b(?:list(?:ing)?\ (?:the|all)|summari[sz]e|explain\ (?:this|the|how|what)|tour
          |where(?:'?s|\ is|\ are|\ do)
      | what(?:'?s|\ is|\ does)\ (?:the|this|that)\ (?!(?:root\ )?(?:cause|problem|issue)\W*(?:$
          |of|here))|taking\ up|^(?:is|are)\ there\ (?!.*\breason)|^do\ we\ (?:have|handle|log)|
          how\ (?:big|many|much))""",
    re.IGNORECASE | re.VERBOSE,
)
_ONLY_REPORTS = re.compile(
    r"""\b(?:no\ (?:errors?|problems?|issues?|sign)|nothing|(?:looks?|seems?|is|are)\ (?:fine|ok
          |normal|healthy)
      | passe[sd]|pass\b|works?\ (?:fine|for\ me|here))""",
    re.IGNORECASE | re.VERBOSE,
)
_REPORTS_WORK = re.compile(
    r"(?i)(?:i(?:'ve| have)? (?:\w+ed|made|ran|can)\b(?<!traced)(?<!tracked)"
    r"|fixed|all\b|want me|let me|shall i)"
)


def find_root_causes(passages: Sequence[Passage]) -> Iterator[Finding]:
    for turn in turns_of(passages):
        if turn.reply and turn.actions and (cause := _cause(turn, turn.reply)):
            said = " ".join(cause)
            evidence = [Evidence(sentence, turn.reply) for sentence in cause]
            evidence += _results_behind(said, turn.actions)
            if turn.prompt and (asked := turn.request):
                said = f"Question: {asked}\nCause: {said}"
                evidence.insert(0, Evidence(asked, turn.prompt))
            yield Finding(Claim.Kind.INVESTIGATION, said, evidence)


def _cause(turn: Turn, reply: Passage) -> list[str]:
    said = [sentence for sentence in sentences(reply.text) if len(sentence) <= 500]
    if _FOUND_NOTHING.search(reply.text):
        return []
    named = [index for index, sentence in enumerate(said) if _NAMES_A_CAUSE.search(sentence)]
    asked = turn.prompt.text if turn.prompt else ""
    was_asked = bool(_REPORTS_A_PROBLEM.search(asked))
    has_failed = any(action.succeeded is False for action in turn.actions)
    # "Add an error message" and "is there a loop?" use a fault's words, and report none.
    orders_work = WORK_ORDER.match(asked) and "root cause" not in reply.text.casefold()
    if (orders_work or _ASKS_FOR_A_TOUR.search(asked)) and not has_failed:
        return []
    if not named and was_asked and _only_explains(turn, reply):
        named = [0]
    if not (named and said):
        return []
    if is_supposition(said[named[0]]) or is_question(said[named[0]]):
        return []
    # The cause often takes the sentence before or after the one that names it.
    first = max(0, named[0] - 1)
    nearby = said[first : first + _MOST_SENTENCES]
    if any(map(is_supposition, nearby)):
        nearby = [said[named[0]]]
    cause = [
        s
        for s in nearby
        if len(content_terms(s)) > 1
        and (s == said[named[0]] or not (_REPORTS_WORK.match(s) or is_question(s)))
    ]
    return cause if len(content_terms(" ".join(cause))) > 3 else []


def _only_explains(turn: Turn, reply: Passage) -> bool:
    """Asked about a fault, an agent that only looks and then answers firmly gives a cause."""
    runs = [Run.of(action) for action in turn.actions if action.kind == Passage.Kind.COMMAND]
    has_changed = any(action.kind == Passage.Kind.EDIT for action in turn.actions) or any(
        run.command.changes_something for run in runs
    )
    return not (
        has_changed
        or is_supposition(reply.text)
        or _ONLY_REPORTS.search(reply.text)
        or _REPORTS_WORK.match(reply.text)
    )


def _results_behind(cause: str, actions: Sequence[Passage]) -> list[Evidence]:
    """Local results that bear the cause out. Without one, it is only the agent's word."""
    specifics, words = identifiers_in(cause), content_terms(cause)
    cited = []
    for action in reversed(actions):
        shown = [token for token in specifics if not missing_from(action.text, f"`{token}`")]
        # Any result shares the topic's words, so they count only where the cause names nothing.
        agrees = shown or (not specifics and len(words & content_terms(action.text)) > 1)
        if action.origin == Origin.LOCAL and agrees:
            line = next((ln for ln in action.text.split("\n") if shown and shown[0] in ln), "")
            cited.append(quote_from(action, around=line[:300], limit=600))
    return cited[:_MOST_RESULTS][::-1]
