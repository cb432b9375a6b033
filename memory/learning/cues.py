"""The English wording by which users mark a statement as lasting, or as not lasting."""

import re


def cue(pattern: str) -> re.Pattern[str]:
    """Verbose syntax, in which `~` stands for white space and `'` for an optional apostrophe."""
    spaced = pattern.replace("~?", r"\s*").replace("~", r"\s+")
    return re.compile(spaced.replace("'", "['\u2019]?"), re.IGNORECASE | re.VERBOSE)


_FILLER = r"""(?:and|also|but|so|oh|ok|okay|btw|fyi|fwiw|ps|hey|ugh|lol|haha|hm+|um+|ah|well|yeah
    |please|pls|plz|anyway|heads~up|by~the~way|just~so~(?:you|u)~know|one~more~thing|for~context
    |(?:quick~)?update(?=:)|reminder(?=:)|important(?=:)|thanks|cool|nice|great)"""
LEAD_IN = cue(rf"^(?:[\s,.:;!*•-]|{_FILLER}\b(?!-\w))*")

# Where one run-on sentence turns to another matter.
CHANGE_OF_TOPIC = cue(
    r"""(?:[,;]|~-|~and)~(?=(?:oh~|and~|but~|so~)?(?:btw|anyway|also|fyi|by~the~way|from~now~on
          |going~forward|rem[ei]m?ber\b|(?:can|could|would)~(?:you|u)\b|how~(?:do|can|many)\b
          |what's\b|where's\b|(?:what|which|how)~\w+~(?:is|are|do|does)\b|now~(?:add|fix|run|write
          |make|show|update|do)\b))
      | ~(?=(?:btw|anyway|(?:can|could)~(?:you|u))~)"""
)

_REMEMBER = r"(?:re?m[ei]m?e?b[ae]?r|rmb|memori[sz]e)"
_LATER = r"""(?:for~(?:later|next~time|(?:the~)?future|good|(?:the~)?(?:next|future|later)~\w+)
    (?:~(?:sessions?|reference))?)"""
ASKS_TO_REMEMBER = cue(
    rf"""^(?:(?:can|could|would|will)~(?:you|u)~(?:please~|pls~|also~)?|i~(?:want|need)~(?:you
          |u)~to~
           |(?:something|one~thing|thing)~to~|worth~|(?:you|u)~should~|just~)?
    (?: {_REMEMBER}(?:ing)?(?!-me|~(?:me|when|how|what|where|why|which|if|the~(?:time|last)|to
          |that~\w+~(?:we|you|i|from|where))\b)
      | (?:keep|bear)~(?:this~|that~|it~)?in~mind | don't~forget(?!~to\b) | never~forget
      | (?:make|take|keep)~(?:a~)?(?:mental~)?note(?:~of)?(?!~(?:in|on|to|about)\b)
      | note~(?:(?:this~|that~|it~)?down|to~(?:(?:your)?self|future~\w+)|(?:this~
          |that~)?(?={_LATER}))
      | (?:jot|write)~(?:this|that|it)~down(?!~(?:in|into|on|to)\b)(?:~somewhere)?
      | (?:add|save|store|put|commit|stick|log)~(?:this~|that~|it~)?(?:to|in|into)~
        (?:your~|the~|long.term~|team~|project~)*(?:memory|brain|(?<=your\s)notes)\b(?!~(?:cache
          |and|before))
      | (?:save|store|keep|record|log|file|hold~on~?to)~(?:this|that)(?:~away(?=\s*:)|(?=\s*:
          |~{_LATER}))
      | for~(?:future~reference|the~record|next~time|future~sessions|your~(?:notes|memory))
      | (?:one~|something~|this~one's~)?for~(?:your|the)~(?:long.term~)?(?:memory|notes|brain)
      | add~(?:this~)?to~what~(?:you|u)~know | worth~(?:writing~down|noting|saving
          |keeping)[^,:]{{0,30}}
      | so~(?:you|u)~(?:know|{_REMEMBER})~(?:for~)?next~time
    )(?:~(?:this~one|this|something)(?=\s*[:,.-]|~for\b|$))?(?:~?{_LATER})?
    (?:[^:\n]{{0,40}}:(?=\s)|~that\b|\s*[:,.-]|(?=\s)|$)\s*"""
)
# The same request, made after the statement.
ASKS_TO_REMEMBER_THAT = cue(
    rf"""(?:^|[,;]~|~-~|~)(?:(?:please|pls|so|and|(?:can|could)~(?:you|u))~)*
    (?: (?:{_REMEMBER}|don't~forget|make~a~note~of|jot|note)~(?:that|this|it)(?:~one|~down)?
      | (?:save|store|keep|write|put|file|record|hold~on~?to|hang~on~?to)~(?:that|this|it)
        (?:~(?:down|in~mind|away|on~(?:file|record)|handy|(?:in|to)~(?:your~)?(?:memory|notes))
          |(?=~somewhere|~{_LATER}))
      | (?:hold|hang)~on~?to~(?:that|this|it) | ^(?:save|store)~(?:that|this|it)$
      | worth~(?:{_REMEMBER}ing|noting|writing~down)
    )(?:~somewhere)?(?:~{_LATER}[^.]{{0,40}})?(?:,~(?:you|u|it|i)'(?:ll)\b[^.]{{0,40}}
          |,?~(?:please|pls|thanks|thx))?\W*$"""
)

POLITE_QUESTION = cue(r"(?:can|could|would|will)\b")
CONDITIONAL = cue(r"if~(?!(?:you|u)~(?:ever~)?(?:add|touch|change|edit|need|write|see)\b)")
UNFINISHED = cue(r"(?:\b(?:is|are|the|an|to|of|and|or|with|at|by|from|as|(?<!now\s)on)|[:=])$")
# A sentence that narrows the one before it, or gives its reason.
QUALIFIES = cue(
    r"(?:but|only|except|unless|however|though|otherwise|because|(?:the~)?reason|that's~because)\b"
)
LEANS_ON_CONTEXT = cue(
    r"(?:it|it's|that|this|they|those|these|he|she)\b(?!~(?:repo|project|codebase|team))"
)
# As in "find every TODO in this repo", or "add a check so that it can never be empty".
ONE_TASK = cue(
    r"""(?:find|list|show|search|grep|count|look|check|fix|add|change|rename|replace|remove|update
          |write|create|implement|delete|make~(?:it|the|a))\b
    (?!.*\b(?:from~now|forward|future|whenever|every~time|always$))"""
)

FOR_NOW = cue(
    r"""\b(?:for~(?:now|the~(?:moment|time~being)|a~(?:sec|second|minute|bit))|right~now
          |today(?!')|tonight
      | yet(?!~\w+(?:ed|id|nt)\b) | tomorrow(?!') | temporar(?:y|ily)
      | this~(?:time|once|morning|afternoon|week) | just~this | atm
      | (?:for|in|on|during)~this~(?:one|pr|task|session|run|commit|change|branch|ticket|demo|test
        |error|bug|function|method|file|script|query|answer|message|draft)
      | this~pr | until~(?:i|we)~(?:say|finish|get|am|are)
      | until\b.*\b(?:ready|done|back|lands|green)
      | after~this | (?:for|with)~this(?=\s*(?:[,.]|$)) | in~\d+~min\w* | while~(?:i|we)\b
      | never~?mind|nvm)\b"""
)
DATE = cue(r"today|tonight|tomorrow|yet|this~(?:morning|afternoon|week)")
ELSEWHERE = cue(
    r"""\b(?:(?:my|our|a)~(?:last|old|previous|former)~(?:job|team|company|place|project|gig|boss)
      | (?:we|i|they)~used~to | back~(?:when|in~the~day)
      | (?:some|an)~?other~(?:repo|team|project|company)
      | i~(?:heard|read|saw) | according~to | apparently | supposedly
      | (?:he|she|they|someone)~(?:said|says|thinks?)
      | wants?~(?:us|me)~to | i~disagree | the~old~(?:rule|convention|policy)
      | (?:docs?|article|post|book|blog|linter|readme|error|warning|message|ticket)
        ~(?:says?|claims?))\b"""
)
LASTING = cue(
    r"""\b(?:from~(?:now|here)~on(?:~out|wards?)?|(?:going|moving)~forwards?
          |in~(?:the~)?future(?!,?~(?:we|i|it|this)(?:'ll|~(?:may|will|could|want)))|henceforth
      | (?:for|in)~(?:all~)?future~\w+ | future~ones | as~a~(?:general~)?rule | in~general
      | ^(?:use|prefer|run|write|pick|answer|reply)\b.*\bby~default
      | by~default,?~(?:use|prefer|run|write|pick|answer|reply)
      | (?:not|don't|can't|never)~ever | ever~again | no~exceptions | at~all~times
      | next~time(?!~(?:the|it|this|that)\b)
      | (?:every|each|any)~?time~(?:you|u) | whenever~(?:you|u|i~ask) | ,~ever\b
      | (?:that|this)~goes~for | any~other~day
      | (?:on|in|for)~(?:any|every)~(?:project|repo|service)
      | on~this~(?:project|crate|team|repo) | across~the~board
      | (?:in|for|across|throughout)~(?:this|our|the~whole|the~entire)~(?:repo|repository
          |code~?base|project|team|monorepo)
      | around~here | (?:house|team|hard|golden|standing|general|the|our|new)~(?:rule|style
          |convention|policy)(?:~here)?(?:~is|\s*[:,])
      | (?:that's|it's|is)~(?:the|our|a|team|company)~(?:\w+~)?(?:rule|convention|policy
          |requirement))"""
)

_ME = (
    r"i(?:~(?:really|much|generally|usually|always|personally|just|do|strongly|only|mostly"
    r"|actually))*"
)
PREFERENCE = cue(
    rf"""\b(?:{_ME}~(?:(?:prefer|like|love|hate|dislike|can't~stand|don't~like)(?!~(?:it|this|that
          |these|those|the|your|how|what|where|option|(?:flaky|broken|slow|stupid)|to~(?:ask|say|bother)
          |when~(?!you))
          \b)|tend~to)
      | (?:is|are|works?|lands?|reads?)~(?:\w+~)?(?:easier|better|best|harder|painful
          |useless)~(?:for|on)~me | so~with~me | personally~\w+~happier
      | i~work~with~a~screen~reader | \w+~(?:person|user|guy|gal)~here
      | (?:a~)?(?:total~|complete~)?(?:beginner|newbie|novice)~(?:at|in|with)
      | i'd~(?:much~|always~)?(?:rather|prefer)(?=.*\b(?:always|whatever|generally|general|any
          |every)\b)
      | personally,?~i | i~(?:always|never)~(?:want|need~you)
      | i~(?:learn|read|think|work)~(?:best|better)
      | {_ME}~(?:use|live~in|work~(?:in|from)|code~in|write~(?:\w+~)?in|edit~in)~(?!(?:it|this
          |that|the)\b)
      | i(?:'m|~am)~(?:based|located|(?:pretty~|very~|fairly~|still~|totally~)?
          new~to(?!~(?:this|the)\b)|(?:in
          |on)~(?:utc|gmt|[a-z]{{1,3}}[sde]t)\b
          |(?:[\w-]+~){{0,2}}(?:colou?r.?blind|dyslexic|blind|deaf|left.handed)
          |(?:not~)?(?:an?|the)~(?!bit\b)(?:[\w-]+~){{0,3}}
          (?:dev|developer|engineer|person|user|beginner
          |designer|scientist|speaker|lead|manager|analyst|programmer)\b)
      | my~(?:\w+~)?(?:editor|ide|shell|terminal|time~?zone|name|pronouns|os|first~language
          |native~language|preference)(?:~of~choice)?~(?:is|are)
        (?!~(?:not|still|so|too|being|\w{{3,}}ing)\b)
      | (?:call~me|i~go~by)~(?!(?:when|if|back|out|crazy|an?|old|lazy|paranoid|later)\b))"""
)
ADDRESSES_ME = cue(
    r"""\b(?:(?:give|show|tell|talk~to|ask|answer|reply~to|spare|send|write~to)~me|to~me|with~me
          |for~me
      | (?:your|keep|short|brief)~(?:answers|replies|responses|explanations)|(?:answer|reply
          |respond)~in)\b"""
)

_GROUP = (
    r"(?:we|(?<!a\s)team|everyone|leads?|folks|management"
    r"|leadership|product|eng|engineering|security|board|committee|maintainers|architects|they)"
)
_ADVERBS = r"(?:~(?:all|finally|just|already|officially|now|both|definitely|have|has|had))*"
DECISION = cue(
    rf"""\b(?:{_GROUP}(?:'ve)?{_ADVERBS}~(?:decided
          |agreed(?!~to~(?:meet|talk|sync|disagree|look))|settled~on
          |(?:picked|chose|chosen)(?!~(?:up|the~wrong))|opted|voted|landed~on
          |(?:went|gone)~(?:with|for)|signed~off|approved|standardi[sz]ed|gave~up~on|committ?ed~to
          |ruled~out|adopted|ended~up~(?:going|choosing|picking))
      | (?:we're|we~are|team~is|we'll~be){_ADVERBS}~(?:going~(?:with|all~in)|sticking~(?:with|to)
          |staying~(?:on|with)|standardi[sz]ing
          |(?:moving(?!~on\b)|switching|migrating)\b.*\b(?:to|off|from)|ditching|adopting|retiring
          |deprecating|sunsetting|replacing
          |(?:dropping|killing|keeping)(?!~(?:you|u|(?:the~|some~)?(?:packet|frame|request|message
            |event|connection|process)e?s?)\b)
          |not~(?:going~to|doing|migrating|moving|supporting))
      | we(?:'ll|~will)~(?:use|go~with|stick|keep(?!~\w+ing\b)|standardi[sz]e)
      | we~(?:switched|moved|migrated)~(?:to|from|off)(?!~the~next)
      | (?:let's|lets)~(?:go~with|stick~with|standardi[sz]e~on|settle~on)~.+~(?:for|as|over
          |because|instead|since|everywhere)
      | (?:it's|that's|it~is|it~was|it's~been|has~been)~(?:final|official|settled|decided|agreed
          |locked~in)
      | (?:decision|verdict|outcome|final~(?:call|answer|word))(?:~(?:from|of
          |on)~[^:,]{{1,40}})?(?:(?<!outcome)~(?:is|was|made)\b(?!~(?:made~)?(?:in|by)\b)|\s*:)
      | ^(?:decided|agreed|settled)(?:\s*[:,]|~(?:to|on|that))
      | and~(?:decided|agreed|settled~on|picked|chose|went~with|committ?ed~to)
      | vote~(?:came~out|went|was~\d)
      | (?:debate|discussion|question|argument)~is~(?:over|settled|closed)
      | \w~it~is(?:[.!,]|$)(?<!what\sit\sis)(?<!as\sit\sis)(?<!where\sit\sis)(?<!how\sit\sis)
        (?<!way\sit\sis)(?<!ever\sit\sis)
      | (?:adr|rfc|proposal|plan|design|idea|migration|move|switch)\b.{{0,60}}
        \b(?:got|was|were|been)~(?:accepted|approved|signed~off)
      | (?:adr|rfc|proposal|idea)\b.{{0,60}}\b(?:got|was|were|been)~rejected
      | (?:got|was|were|been)~(?:chosen|picked)~(?:as|for|over)
      | won~(?:the~\w+|out~over)
      | i(?:'ve)?~(?:decided|chose|settled~on)\b.*\b(?:we|our|use|using|instead|over|for~(?:the
          |all)))"""
)

CONSTRAINT = cue(
    r"""(?:^|[,:;]~|~-~|\b(?:and|but|so|please|pls|to|(?:you|u|we)~should)~)
        (?:always|never)~(?!(?:mind|again\W*(?:lol|haha|$)|saw|thought|did|was|said
          |been|had|seen|heard|used|got|knew|the|a|an|on|in|at
          |have~been)\b)(?:\w+ss|\w*[^\Ws])\b(?<!ed)(?<!ing)
      | ^we~use~(?!(?:it|this|that|the|an?)\b).+\b(?:here|everywhere)\b
      | \bwe~(?:always|never|only|don't~(?:use|do|allow|support|commit|ship|store)|do~not
          |can't~(?:use|ship|store|add)|cannot|must|have~to~(?:support|keep|stay))\b
        (?!~(?:get|got|see|saw|hit|end|seem|had|need|have|reproduce|find|figure|tell|log~?in
          |connect|reach|\w+ed)\b)
      | \b(?:every|all|any|each|no)~(?!(?:i|we|you|u|it|that|this|the|of|help|ideas?)\b)
        (?:[\w./-]+~){1,6}(?:must|has~to|have~to|needs?|requires?|may
          |should|(?:go|goes)~(?:through|in|under))\b
      | \b(?:must|should|can|may)(?:n't)?~(?:always|never|only~ever) | \bmust(?:~not|n't)\b
      | \b(?:must|has~to|have~to|needs?~to|gotta)~(?:stay|remain|keep~(?:working|running
          |supporting)|fit~in|be~(?:backwards?|reviewed|approved|kept))\b
      | \b(?:is|are)(?:~not|n't)~(?:allowed|permitted) | \b(?:is|are)~(?:forbidden|banned
          |prohibited|off.limits|mandatory)
      | \b(?:may|must|can|should)~only~be | \b(?:is|are)~(?:a~no.no|non.negotiable)
      | \bha(?:s|ve)~no~business
      | ^no~[^,]{{3,50}}~(?:anywhere|ever|allowed)\b | \b(?:anything
          |any~\w+)\b.{{0,60}}\bgets?~rejected
      | \b(?:every|all|any)~(?:[\w./-]+~){{1,4}}(?:go|goes)~(?:thru|past|via)\b
      | \b(?:is|are)~(?:always|never)~\w+~(?:\w+~)?(?:in~this|here)\b
      | \bnot~allowed~to | \bstop~(?:using|adding|writing|putting|creating|committing|doing|making
          |editing)(?!~(?:stuff|things)\b)
      | \b(?:nobody|no~one|nothing)~(?:\w+~){0,4}(?:may|should|is~allowed)
      | \bhard~(?:limit|requirement|cap)
      | \b(?:don't|do~not)~(?:use|add|commit|push|edit|touch)\b.*\b(?:here,~(?:we|it's)|anywhere
          |directly|by~hand|again)\b
      | \b(?:you|u)~keep~\w+ing\b.*\b(?:don't|stop|we|use)\b"""
)
# "Always" in a report of a fault is no instruction.
SYMPTOM = cue(
    r"""\b(?:(?:always|never|keeps?)~(?:crash|fail|hang|return|show|fire|load|time|throw|freez
          |finish|work|break|get|render)(?:e?s|ing)
      | must~(?:be~(?:the|a|something|some)|have~(?:been|\w+ed)) | is~broken
      | bug~(?:where|is) | time~(?:you|u)\b.*\b(?:break|fail|crash)(?:e?s)?\W*$)\b"""
)

CORRECTS = cue(
    r"""^(?:(?:no+|nope|nah|wrong|incorrect|not~(?:quite|really|exactly|true|right)|actually
          |correction|wait|careful|close~but
        |(?:that's|that~is|this~is|you're|ur)~(?:\w+~)?(?:wrong|incorrect|outdated|out~of~date
          |stale|old|backwards|mistaken|not~(?:right|true|correct|it|how~it~works))
        |(?:you|u)(?:'ve)?~(?:got|have)~(?:it|that|this|those|them)~(?:wrong|backwards)
          |other~way~a?round)\b(?!~(?:need|idea|worries|problem|thanks|rush|more))[\s,.:;!-]*)+"""
)
CONTRADICTS_THE_AGENT = cue(
    r"""^(?:you're~(?:assuming|thinking~of|confusing|mixing|looking~at)|there(?:'s|~is|~are)~no
          |we(?:'re|~are)~not~(?:on|using)
        |we~(?:don't|do~not|no~longer)~(?:have|run|deploy|host))\b
      | \b(?:dunno|don't~know|no~idea)~where~(?:you|u)~got | \bso~you're\b
      | \b(?:any~?more|no~longer|(?:got|was|were)~(?:renamed|replaced|retired|moved|removed
          |decommissioned))\b
      | \b(?:is|are|runs?|lives?|uses?|means)\b[^,]{1,60},?~not~(?!(?:work|show|load|sure|there
          |what|right)\w*\b)\w
      | \b(?:isn't|aren't|is~not)\b[^,]{1,60},~(?:it's|they're|it~is)\b"""
)
DECLARES = cue(
    r"""\b(?:is|are|isn't|aren't|was|were|has|have|it's|there's|we're|they're|doesn't|don't|means?
      | (?:run|live|use|serve|start|own|handle|come|store|report|return|deploy|send|write|read
          |expire|happen|listen|point|belong|ship|talk|sit|count|reset|pull|host|begin|share|load
          |build)s?
      | go|goes|does|moved|got)\b"""
)
ABOUT_THIS_EXCHANGE = cue(
    r"""\b(?:i~(?:meant|mean|said|asked|want|wanted|need|did|was)|i'll|(?:the~)?other~(?:one|file
          |button|function)|still~(?:fail|broken|not|does|get|the~same)
      | (?:that|this|it)(?:'s|~is|~was)~(?:fine|ok|okay|good|enough|all|too|not~what|worse|better)
          |(?:doesn't|didn't|not)~work|(?:you|u)~(?:missed|forgot|skipped|broke)|same~error
          |too~\w+|line~\d+
      | ^(?:just~)?(?:make|put|move|use|try|keep|leave|do|don't|go|add|remove|undo|revert|run
          |change|let's|skip|stop|show|forget|scrap|call|rename|delete|start|read|write)\b)"""
)
IN_PROGRESS = cue(
    r"""\b(?:i|me|my|you|u|now|still|again|here|fail\w*|error|crash\w*|broken|wrong|get|gets
          |getting|got|please|pls|should|need|needs|want)\b"""
)
