"""One spelling for names that look the same."""

import re
import unicodedata

# The soft hyphen, zero-width spaces, marks of direction, invisible operators and the byte order
# mark. They come with text pasted from web pages and file dialogs, and change no letter.
_INVISIBLE = re.compile(
    "[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0001]"
)

# Joiners, the Mongolian vowel separator and the tags of flags change how some scripts are drawn.
_JOINER = "[\u200c\u200d\u180e\U000e0020-\U000e007f]"
_CURSIVE = "[\u0600-\u08ff\u1800-\u180d\u180f-\u18af\ufb50-\ufdff\ufe70-\ufefc]"
_INDIC = "[\u0900-\u0dff\u0f00-\u109f\u1780-\u17ff]"
_EMOJI = "[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]"
_JOINERS = re.compile(
    f"(?P<spelling>{_CURSIVE}{_JOINER}+(?={_CURSIVE})|{_INDIC}{_JOINER}+|{_EMOJI}{_JOINER}+)"
    f"|{_JOINER}"
)


def tidy_name(text: str) -> str:
    r"""Return the name of a speaker, word or session without differences that nobody can see.

    Any run of Unicode spaces becomes one plain space, or none at the ends. Invisible characters
    are dropped, except for joiners where they are part of the spelling, as in Persian or
    Malayalam. Accents are composed (NFC). Letter case is kept.

    >>> tidy_name("\u202aZoe\u0308\u00a0 Lee ")
    'Zoë Lee'
    """
    visible = _JOINERS.sub(r"\g<spelling>", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", " ".join(visible.split()))
