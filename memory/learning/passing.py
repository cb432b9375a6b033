"""Talk about the work at hand, which borrows the words of rules and decisions.

"Each row should have a button" is worded like "each migration should be reversible", and "we'll
use that" like "we'll use NATS". A cue alone therefore makes no claim.
"""

import re

from memory.language.specifics import identifiers_in, names_in
from memory.language.stance import content_terms
from memory.learning import cues
from memory.learning.cues import cue

# The sentence means nothing without the conversation around it.
_POINTS_AT_SOMETHING = cue(
    r"""\b(?:use|using|do|doing|keep|commit|push|edit|touch|add|with|on|picked|chose)
        ~(?:that|this|these|those)\b
        (?!~\w+,~(?-i:[A-Z]))(?!~(?:repo|repository|project|code~?base|team|monorepo|crate|service|in~mind)\b)
      | \b(?:first|second|third|last|other|your)~(?:one|approach|option|idea|suggestion|version)\b
      | \b(?:option|approach|plan)~[a-d1-4]\b"""
)
_ORDERS_IT_DONE = cue(
    r""",~(?:so~|please~|just~)*(?:(?:fix|remove|delete|merge|ship|change|make|revert|check)
          ~(?:it|that|them|this)\b|look~(?:there|at)\b|hurry)
      | \btry~again | \bthat's~the~(?:bug|problem)"""
)
_DICTATES = cue(
    r"""(?:draft|write|compose|send|post|reply|add|put)\b
        .*\b(?:saying|stating|announcing|explaining|that~says)\b"""
)
_STATE_OF_THE_MOMENT = cue(
    r"""\b(?:is|are|it's|looks?|seems?)~(?:(?:still|already|just|now|all|really|a~bit|kinda)~)*
        (?:down|empty|blank|frozen|stuck|broken|missing|failing|crashing|hanging|gone|taken|slow
          |off(?!.limits)|wrong|good|great|fine|ugly)\b
        (?!~(?:on~purpose|by~design|for~(?:me|us)|every|each|on~\w+days))
      | \bno~longer~(?:being|work|load|show|pass|compil|build)
      | \bon~my~(?:machine|laptop|screen|end) | \btoo~(?:many|early|late)
      | \bi~(?:can't~find|didn't|have~a~(?:meeting|call))"""
)
_ON_SCREEN = cue(
    r"""\b(?:button|modal|dialog|dropdown|checkbox|card|row|banner|sidebar|spinner|tooltip|navbar
          |popup|toast|menu|footer|hover|scroll|click\w*|visually|visible)s?\b"""
)
# One particular thing that is being worked on, where a rule would speak of all of its kind.
_THING_AT_HAND = cue(
    r"""(?:my | (?:the|this|that)~(?:function|method|test|list|loop|form|page|output|error|result
          |count|total|value|file|line|variable|import|name|endpoint|response|bug|diff|number)s?
          (?=~(?:is|are|was|were|should|must|has|have|needs?|can|does)(?:n't)?\b)
        | (?:the|this|that)~(?:\w+~){1,3}should | something | there~(?:is|are)~(?!no\b)\w+)\b
      | .*\bmust~(?:not~)?(?:be~\w{3,}ing|have~(?:been|run|\w+ed)|be~expired)\b
      | .*\b(?:like~(?:this|that)|no~such|so~i~can|keep~going|so~(?:many|much))\b
      | .*,~(?:fix|add|revert|remove|update)~(?:the|an?)\b"""
)
# An order to do something once. It stays one when it adds where: "in this repo".
_ERRAND = cue(
    r"""(?:explain|describe|tell|give~me~an?|walk|run|bump|upgrade|clean|fix|review|scan|audit|set~up
          |install|open|move|convert|migrate|read|summari[sz]e|investigate|debug|help)\b
      | .*\b(?:so|and|then)~(?:just~)?(?:explain|tell~me|(?:inline|remove|delete|fix|add)~it)\b"""
)
_ANY_TIME = cue(
    r"\b(?:always|never|ever|before|after|when|future|forward|next~time|rule|default)\b"
)
_UNNAMED_CHOICE = cue(
    r"""\s*(?:(?:to|with|on|for)~)?(?:$|[,.]|(?:the|it|this|that|my|your|nothing|in|poorly|badly)\b
      | (?:look|think|talk|deal|get|wait)\b)"""
)
_WEIGHS_A_CHOICE = cue(r"\b(?:over|instead|rather|because|since|as)\b|,~not\b|[:>]")
_OF_A_WHOLE_KIND = cue(r"(?:all|any)\b.*\b(?:must|ha(?:s|ve)~to)\b|we\b")
# These words leave no doubt that the user means more than this task.
_OUTRIGHT = cue(
    r"""^(?:always|never)\b
      | \b(?:we~(?:always|never|decided|agreed|chose|settled)|from~now~on|going~forward|whenever
          |(?:every|each)~time)\b"""
)

WORK_ORDER = cue(
    r"""(?:(?:can|could)~(?:you|u)~|please~|now~|let's~)*
        (?:implement|build|add|create|write|make|rename|refactor)\b"""
)


def is_passing(text: str) -> bool:
    """Whether a statement that the user volunteered will mean nothing to a later session."""
    pointer = _POINTS_AT_SOMETHING.search(text)
    # Later in a sentence, "that" may well point at something that the sentence has named.
    if _DICTATES.match(text) or (pointer and len(content_terms(text[: pointer.start()])) < 3):
        return True
    if _OUTRIGHT.search(text):
        return False
    is_errand = _ERRAND.match(text) and not _ANY_TIME.search(text)
    return bool(is_errand or _ORDERS_IT_DONE.search(text) or _STATE_OF_THE_MOMENT.search(text))


def names_no_choice(text: str) -> bool:
    """As "we switched to the other branch": what was chosen is known only to those present."""
    decided = cues.DECISION.search(text)
    if decided is None or not re.match(r"(?i)we|let|they|team", decided[0]):
        return False
    is_specific = identifiers_in(text) or names_in(text) or _WEIGHS_A_CHOICE.search(text)
    return bool(_UNNAMED_CHOICE.match(text, decided.end())) and not is_specific


def describes_the_work(text: str, *, follows_an_order: bool) -> bool:
    """Whether a "must" or a correction only says how the thing being built should turn out."""
    if _OUTRIGHT.search(text):
        return False
    if _THING_AT_HAND.match(text):
        return True
    is_detail = _ON_SCREEN.search(text) or (follows_an_order and not _OF_A_WHOLE_KIND.match(text))
    return bool(is_detail) and not cues.LASTING.search(text)
