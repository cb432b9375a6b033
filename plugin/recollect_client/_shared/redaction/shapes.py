"""Redact secrets that their own shape, or the syntax around them, gives away.

In the tables, each pattern follows its cues (see `has_cue`). A pattern that learns a new form needs
a cue for it too.
"""

import re
from re import Match

from recollect_client._shared.redaction.values import is_placeholder, is_random
from recollect_client._shared.text import has_cue

REDACTED = "[redacted]"

_PROVIDER_KEYS = (
    ("rcl_", r"rcl_[\w-]{43,}"),  # Recollect
    ("sk-", r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}"),  # Anthropic, OpenAI, OpenRouter
    ("sk-", r"sk-[A-Za-z0-9]{20,}"),
    ("k_live_ k_test_ whsec_", r"[sr]k_(?:live|test)_\w{16,}|whsec_[\w+/=]{24,}"),  # Stripe
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}"),
    ("glpat- glrt- gldt- glptt-", r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}"),  # GitLab
    ("xox xapp-", r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}"),  # Slack
    ("AKIA ASIA", r"(?:AKIA|ASIA)[A-Z0-9]{16,}"),  # AWS
    ("AIza ya29. GOCSPX-", r"AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}"),  # Google
    ("npm_ hf_ gsk_", r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}"),  # npm, Hugging Face, Groq
    ("pypi-AgE", r"pypi-AgE[\w-]{30,}"),
    ("hvs. hvb. hvr.", r"hv[sbr]\.[\w-]{24,}"),  # Vault
    ("SG.", r"SG\.[\w-]{20,}+\.[\w-]{20,}"),  # SendGrid
    (
        "_v1_ dckr_pat_ shpat_ shpss_ shpca_",
        r"do[opr]_v1_[a-f0-9]{40,}|dckr_pat_[\w-]{20,}|shp(?:at|ss|ca)_[a-f0-9]{32,}",
    ),
    (":AA", r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),  # Telegram
    ("AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
)
# Only after a word boundary ("task-…" holds "sk-"), or after an escape such as \n or %3D.
_BOUNDARY = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;\d]\dm))"
_PROVIDER_CUES = " ".join(cues for cues, _ in _PROVIDER_KEYS)
_PROVIDER_KEY = f"(?a){_BOUNDARY}(?:{'|'.join(shape for _, shape in _PROVIDER_KEYS)})"

# Matches what is not a JWT too, so that a long run is read once and not again from each "eyJ".
_JWT_LIKE = r"(?a)eyJ[\w-]{8,}+(?P<signed>\.[\w-]{2,}+\.[\w.-]*[\w-])?"

_PEM_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BLOCK = (
    rf"-----BEGIN {_PEM_LABEL}(?:"
    rf"(?P<body>(?:[^-]++|-(?!----(?:BEGIN|END) ))*+)-----END {_PEM_LABEL}"
    # A block that was cut short ends where its lines stop looking like a key.
    r"|(?:(?:\s|\\+[nr])++(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))++)"
)
_KEY_MATERIAL = r"[A-Za-z0-9+/]{32}|\A[A-Za-z0-9+/=\s\\]+\Z"

# Programs that take a password after a flag which means something else to most others.
_PASSWORD_FLAGS = (
    ("login", r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) login", "-p"),
    ("redis- valkey- keydb-", r"(?:redis|valkey|keydb)-(?:cli|benchmark)", "(?:-a|--pass)"),
    ("mongo", r"mongo(?:sh|dump|restore|export|import)", "-p"),
    ("sqlcmd zip", r"sqlcmd|(?<!\.)zip", "-P"),
    ("ldap", r"ldap(?:search|add|modify|delete|whoami)", "-w"),
    ("keytool jarsigner", r"keytool|jarsigner", "-(?:store|key)pass"),
)

# In each of these, the match ends with the secret, and the group `lead` comes before it.
# Their cues are looked for in lower case.
_IN_CONTEXT = (
    ("@", r"""(?P<lead>:(?:\\?/){2}[^\s/:"'\[]*+:)(?![$\[{<*]|%[sv]@)[^\s/"']+(?=@)"""),
    ("@tcp(", r"""(?P<lead>["'= ]\w++:)[^\s"':@]++(?=@tcp\()"""),
    # A token in place of the user, as in a git remote or a Sentry DSN.
    ("@", r"(?P<lead>:(?:\\?/){2})(?=[\w-]{0,40}\d)[\w-]{20,}+(?=(?::[\w-]*+)?@)"),
    (
        "authorization",
        r"""(?P<lead>(?i:authorization)[\\"'\]]{0,8} ?[:=] ?[\\"']{0,8}"""
        r"(?i:basic|bearer|token|apikey) )(?![a-z]{1,12} [a-z])[\w.~+/=-]{6,}",
    ),
    ("bearer", r"(?P<lead>[Bb]earer )(?=[\w.~+/-]{0,19}\d|[\w.~+/-]{20})[\w.~+/=-]{8,}"),
    (
        "cookie:",
        r"""(?P<lead>[Cc]ookie: )(?=[^\r\n"'\\]{0,400}?=[^\s;"']{12})"""
        r"""[\w.-]++=(?!\$)[^\r\n"'\\]{8,}""",
    ),
    ("assword", r"""(?P<lead>assword is ["'`]?)(?=[A-Za-z]{1,40}[!@#$%&*_]?\d)[^\s"'`\\]{6,}"""),
    (
        "hooks.slack.com discord.com",
        r"(?P<lead>hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}",
    ),
    ("sig= signature=", r"(?P<lead>[?&](?:sig|signature|X-Amz-Signature)=)[\w%+/=-]{16,}"),
    (
        "curl",
        r"""(?P<lead>curl [^\n]{0,200}?(?<= )(?:-u|--user)[ =]?["']?[\w.@-]{0,80}+:)"""
        r"""(?![$\[])[^\s"']+""",
    ),
    (
        "mysql mariadb sshpass",
        r"""(?P<lead>(?:mysql|mariadb)[^\n]{0,200}? -p["']?|sshpass -p ?["']?)"""
        r"""(?![$\[]|\d+:\d)[^\s"']+""",
    ),
    *(
        (
            cues,
            rf"""(?P<lead>(?:{program})(?= )(?:[^\n;&|]|(?<=\\)\n){{0,200}}? {flag}"""
            r"""(?:[ =]++|(?<= -[pP]))(?:\\{0,15}["'])?)(?![$<%-])"""
            r"""(?:(?<=["'])[^\n"'\\]{1,200}+(?=\\*["'])|[^\s"'`\\;&|]+)""",
        )
        for cues, program, flag in _PASSWORD_FLAGS
    ),
)


def redact_private_keys(text: str) -> str:
    return re.sub(_PEM_BLOCK, _unless_only_labels, text) if "-----BEGIN" in text else text


def redact_shapes(text: str) -> str:
    text = redact_private_keys(text)
    if "eyJ" in text:
        text = re.sub(_JWT_LIKE, lambda match: REDACTED if match["signed"] else match[0], text)
    if has_cue(text, _PROVIDER_CUES):
        text = re.sub(_PROVIDER_KEY, _unless_placeholder, text)
    lowered = text.lower()
    for cues, pattern in _IN_CONTEXT:
        if has_cue(lowered, cues):
            # A command may take two passwords, and one pass finds one for each program name.
            while (redacted := re.sub(pattern, _after_lead, text, flags=re.A)) != text:
                text = redacted
    return text


def _unless_only_labels(block: Match[str]) -> str:
    """Redact the block, unless it is code that names both labels with no key between them."""
    body = block["body"]
    return REDACTED if body is None or re.search(_KEY_MATERIAL, body) else block[0]


def _unless_placeholder(key: Match[str]) -> str:
    is_masked = key[0].lower().endswith("x" * 12) and len(key[0]) < 200
    return key[0] if is_masked or (is_placeholder(key[0]) and not is_random(key[0])) else REDACTED


def _after_lead(found: Match[str]) -> str:
    value = found[0][len(found["lead"]) :]
    return found[0] if is_placeholder(value) and not is_random(value) else found["lead"] + REDACTED
