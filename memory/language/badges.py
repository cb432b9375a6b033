"""A README's badges name CI, coverage, versions and licences, and say nothing about them."""

import re

_ADDRESS = r"""https?://[^\s"')]{0,300}?(?:shields\.io|badge)[^\s"')]{0,500}"""
_MARKDOWN = rf"!\[[^\]\n]{{0,200}}\]\({_ADDRESS}\)"
_HTML = rf"""<img\s[^<>]{{0,300}}?src=["']{_ADDRESS}[^<>]{{0,300}}>"""
_BADGE = re.compile(
    rf"\[{_MARKDOWN}\]\([^\s)]{{0,500}}\)|{_MARKDOWN}"
    rf"|<a\s[^<>]{{0,500}}>\s*{_HTML}\s*</a>|{_HTML}"
    rf"|\.\. (?:\|[^|\n]{{1,80}}\| )?image:: {_ADDRESS}(?:\n +:\w+:.*)*"
)


def without_badges(text: str) -> str:
    return _BADGE.sub("", text) if "badge" in text or "shields.io" in text else text
