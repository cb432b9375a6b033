"""Secrets that their own shape, or the syntax around them, gives away.

Repetition is possessive or bounded wherever a match can still fail after it, so that matching
stays linear on hostile input.
"""

import re

REDACTED = "[redacted]"

_PROVIDER_KEYS = (
    r"rcl_[\w-]{43,}",  # Recollect
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_[\w+/=]{24,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}",  # GitLab
    r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}",  # Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16,}",  # AWS
    r"AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}",  # npm, Hugging Face, Groq
    r"pypi-AgE[\w-]{30,}",
    r"hv[sbr]\.[\w-]{24,}",  # Vault
    r"SG\.[\w-]{20,}+\.[\w-]{20,}",  # SendGrid
    r"do[opr]_v1_[a-f0-9]{40,}|dckr_pat_[\w-]{20,}|shp(?:at|ss|ca)_[a-f0-9]{32,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
)
# Only after a word boundary ("task-…" holds "sk-"), or after an escape such as \n or %3D.
_BOUNDARY = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;\d]\dm))"
_PROVIDER_KEY = re.compile(f"{_BOUNDARY}(?:{'|'.join(_PROVIDER_KEYS)})", re.ASCII)

# Matches what is not a JWT too, so that a long run is read once and not again from each "eyJ".
_JWT_LIKE = re.compile(r"eyJ[\w-]{8,}+(?P<signed>\.[\w-]{2,}+\.[\w.-]*[\w-])?", re.ASCII)

_PEM_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BLOCK = re.compile(
    rf"-----BEGIN {_PEM_LABEL}(?:"
    rf"(?P<body>(?:[^-]++|-(?!----(?:BEGIN|END) ))*+)-----END {_PEM_LABEL}"
    # A block that was cut short ends where its lines stop looking like a key.
    r"|(?:(?:\s|\\+[nr])++(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))++)"
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{32}|\A[A-Za-z0-9+/=\s\\]+\Z")

# Programs that take a password after a flag which means something else to most others.
_PASSWORD_FLAGS = (
    (r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) login", "-p"),
    (r"(?:redis|valkey|keydb)-(?:cli|benchmark)", "(?:-a|--pass)"),
    (r"mongo(?:sh|dump|restore|export|import)", "-p"),
    (r"sqlcmd|(?<!\.)zip", "-P"),
    (r"ldap(?:search|add|modify|delete|whoami)", "-w"),
    (r"keytool|jarsigner", "-(?:store|key)pass"),
)

# In each of these, the match ends with the secret, and the group `lead` comes before it.
_IN_CONTEXT = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"""(?P<lead>:(?:\\?/){2}[^\s/:"'\[]*+:)(?![$\[{<*])[^\s/"']+(?=@)""",
        r"""(?P<lead>(?i:authorization)[\\"'\]]{0,8} ?[:=] ?[\\"']{0,8}"""
        r"(?i:basic|bearer|token|apikey) )(?![a-z]{1,12} [a-z])[\w.~+/=-]{6,}",
        r"(?P<lead>[Bb]earer )(?=[\w.~+/-]{0,19}\d|[\w.~+/-]{20})[\w.~+/=-]{8,}",
        r"""(?P<lead>[Cc]ookie: )[\w.-]++=(?!\$)[^\r\n"'\\]{8,}""",
        r"""(?P<lead>assword is ["'`]?)(?=[A-Za-z]{1,40}[!@#$%&*_]?\d)[^\s"'`\\]{6,}""",
        r"(?P<lead>hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}",
        r"(?P<lead>[?&](?:sig|signature|X-Amz-Signature)=)[\w%+/=-]{16,}",
        r"""(?P<lead>curl [^\n]{0,200}?(?<= )(?:-u|--user)[ =]?["']?[\w.@-]{0,80}+:)"""
        r"""(?![$\[])[^\s"']+""",
        r"""(?P<lead>(?:mysql|mariadb)[^\n]{0,200}? -p["']?|sshpass -p ?["']?)(?![$\[])[^\s"']+""",
        *(
            rf"""(?P<lead>(?:{program})(?= )(?:[^\n;&|]|(?<=\\)\n){{0,200}}? {flag}"""
            r"""(?:[ =]++|(?<= -[pP]))(?:\\{0,15}["'])?)(?![$<-])"""
            r"""(?:(?<=["'])[^\n"'\\]{1,200}+(?=\\*["'])|[^\s"'`\\;&|]+)"""
            for program, flag in _PASSWORD_FLAGS
        ),
    )
)


def redact_private_keys(text: str) -> str:
    return _PEM_BLOCK.sub(_unless_only_labels, text)


def redact_shapes(text: str) -> str:
    text = redact_private_keys(text)
    text = _JWT_LIKE.sub(lambda match: REDACTED if match["signed"] else match[0], text)
    text = _PROVIDER_KEY.sub(REDACTED, text)
    for pattern in _IN_CONTEXT:
        text = pattern.sub(rf"\g<lead>{REDACTED}", text)
    return text


def _unless_only_labels(block: re.Match[str]) -> str:
    """Code that parses keys names both labels, with no key between them."""
    body = block["body"]
    return REDACTED if body is None or _KEY_MATERIAL.search(body) else block[0]
