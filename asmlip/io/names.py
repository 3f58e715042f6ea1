"""File names for users' text: speakers, folds, ids and system labels."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator

# A system's settings follow a colon, which only Windows forbids.
_UNSAFE = re.compile(r"[^\w.,=@+" + ("" if os.name == "nt" else ":") + r"-]|^[.=@+-]|\.$")
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MOST_BYTES = 120


def file_names(texts: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """Give each distinct text a name of its own that is safe on any disk, and like the text.

    >>> file_names(["Zoë", "zoë", "../a"])
    {'Zoë': 'Zoë', 'zoë': 'zoë~2', '../a': '%2E.%2Fa'}
    """
    distinct = list(dict.fromkeys(texts))
    return dict(zip(distinct, distinct_names(distinct, reserved), strict=True))


def distinct_names(texts: Iterable[str], reserved: Iterable[str] = ()) -> Iterator[str]:
    """Yield a safe name for each text, numbering any that a disk would take for an earlier one."""
    taken = set(reserved)
    for text in texts:
        safe = _UNSAFE.sub(lambda match: _escaped(match[0]), text)
        safe = safe.encode()[-_MOST_BYTES:].decode(errors="ignore")
        safe = f"_{safe}" if not safe or safe[0] in ".-" or _DEVICES.match(safe) else safe
        name, count = safe, 1
        while (folded := unicodedata.normalize("NFC", name).casefold()) in taken:
            count += 1
            name = f"{safe}~{count}"
        taken.add(folded)
        yield name


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
