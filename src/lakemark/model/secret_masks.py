"""Which properties are secret, and what stands in their place."""

import re
from collections.abc import Mapping

from lakemark.model.errors import Invalid, clip

MASK = "******"
_WORDS = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|credential(?!-providers)|jaas|(?:access|account|api|private)[-_.]?key"
)
_SECRET_NAME = re.compile(_WORDS, re.IGNORECASE)
# In each, the group is the password.
_IN_URLS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        # user:password@host. People leave "@", "/" and "#" unescaped, so it runs to the last "@".
        r"\A[^/]*//[^/:@?;\s]*:(?![0-9]{1,5}(?:[/?;,]|\Z))(.+)@",
        # Oracle's user/password@host.
        r"\Ajdbc:oracle:\w+:[^/@:]+/(.+)@",
        # A parameter, whose value SQL Server lets braces enclose.
        rf"[?&;:(,][\w.-]{{0,60}}(?:{_WORDS})[\w.-]{{0,60}}=(\{{(?:[^}}]|\}}\}})*+\}}|[^&;]+)",
    )
]
_URL = re.compile(r"\s*(?:jdbc:|[A-Za-z][\w+.-]*://)", re.IGNORECASE)


def masked(name: str, value: str) -> str:
    """The value as it may be stored and shown."""
    if value and _SECRET_NAME.search(name):
        return MASK
    for pattern in _IN_URLS if _URL.match(value) else ():
        value = pattern.sub(_mask_group, value)
    return value


def _mask_group(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(1)] + MASK + match.string[match.end(1) : match.end()]


def refuse_masks(properties: Mapping[str, str]) -> None:
    """A form that sends back what it was shown must not overwrite the secret."""
    for name, value in properties.items():
        if value == MASK or (MASK in value and masked(name, value) == value and _URL.match(value)):
            raise Invalid(f'"{clip(name)}" holds {MASK}, which only stands for a secret; send the real value')
