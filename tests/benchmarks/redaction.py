"""How many secrets redaction removes, and how many innocent texts it leaves alone.

A marker such as {{hex:32}} stands for a random value, so that the file holds nothing like a key.
"""

import json
import random
import re
import string
from pathlib import Path
from uuid import UUID

from recollect_client._shared.redaction.scrubbing import redact
from tests.benchmarks.real_sessions import ratio

CASES = Path(__file__).parent / "secrets" / "held-out.jsonl"
ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "base64": string.ascii_letters + string.digits + "+/",
    "urlsafe": string.ascii_letters + string.digits + "-_",
    "upper": string.ascii_uppercase + string.digits,
    "lower": string.ascii_lowercase + string.digits,
    "hex": "0123456789abcdef",
    "digits": string.digits,
}


def run(options):
    removed, unchanged = [], []
    for seed, line in enumerate(CASES.read_text().splitlines()):
        case = json.loads(line)
        text = filled(case["text"], seed)
        redacted = redact(text)
        removed += [is_gone(filled(secret, seed), redacted) for secret in case["secrets"]]
        unchanged += [] if case["secrets"] else [redacted == text]
    print("| Secrets removed | Innocent texts unchanged |\n|---|---|")
    print(f"| {ratio(sum(removed), len(removed))} | {ratio(sum(unchanged), len(unchanged))} |")


def filled(text, seed):
    def value(marker):
        chance = random.Random(f"{seed}{marker[0]}")
        if marker[1] == "uuid":
            return str(UUID(int=chance.getrandbits(128)))
        return "".join(chance.choices(ALPHABETS[marker[1]], k=int(marker[2])))

    return re.sub(r"\{\{(\w+):(\d+)\}\}", value, text)


def is_gone(secret, text):
    """Its first third may stay, as a vendor's prefix does. No twelve later characters may."""
    later = range(len(secret) // 3, len(secret) - 11)
    return secret not in text and not any(secret[start : start + 12] in text for start in later)
