"""The Lausanne protocol for XM2VTS.

The subject groups and both configurations belong to the database: K. Messer, J. Matas,
J. Kittler, J. Luettin and G. Maitre, "XM2VTSDB: The extended M2VTS database", AVBPA, 1999.
"""

from itertools import product
from pathlib import Path
from typing import Literal

from asmlip.errors import InputError
from asmlip.io.clip import Clip
from asmlip.io.corpora.names import match_clips, no_match, warn_about
from asmlip.io.lists import Role, Row

# One letter for each subject number, 50 to a line: a client, an impostor for evaluation or for
# test, or a number that is not in the corpus.
_SUBJECTS = (
    "eteccccetcttcc..ccccccctcccctcctccccccctcccttcectc"
    "cccccccectcce.ccctcctccccc..ccctce.ctttcccce.tt.tc"
    ".cccec.tctctcctcc..teccccccttcttcctcccc.ccte.cctct"
    "c.ctct.eectt.ccccccctttctttecccccc.t.ecetc.c..ccct"
    "ttte..ccccccec.ec.cc.cc.cttccc.ccctccc..ctecc.c.cc"
    "t..c.c..cc.c.tc.cc.cctt.cce.cctcctectcccc.cc.c...."
    "te...c....c.ctetcttcccctcc..ccceccctccccctc......."
    ".......cccc.c.ccct.ccc"
)

# The role of a client's two shots in each of the four sessions.
_CLIENT_ROLES: dict[str, tuple[tuple[Role, Role], ...]] = {
    "I": (("enroll", "dev"), ("enroll", "dev"), ("enroll", "dev"), ("test", "test")),
    "II": (("enroll", "enroll"), ("enroll", "enroll"), ("dev", "dev"), ("test", "test")),
}
_IMPOSTOR_ROLES: dict[str, Role] = {"e": "dev", "t": "test"}

SUBJECTS = tuple(f"{number:03}" for number, kind in enumerate(_SUBJECTS) if kind != ".")


def lausanne_role(subject: str, session: int, shot: int, configuration: str = "I") -> Role:
    """Return the role of a shot (1 or 2) of a session (1 to 4) of one of the `SUBJECTS`."""
    client_role = _CLIENT_ROLES[configuration][session - 1][shot - 1]
    return _IMPOSTOR_ROLES.get(_SUBJECTS[int(subject)], client_role)


def xm2vts(
    folder: Path | str,
    *,
    configuration: Literal["I", "II"] = "I",
    pattern: str = "{speaker}_{session}_{shot}",
) -> list[Row]:
    """Return Lausanne configuration I or II. Its evaluation set has the role ``dev``."""
    folder = Path(folder)
    if configuration not in _CLIENT_ROLES:
        raise InputError(f"The Lausanne configuration is I or II, not {configuration!r}.")
    fields = {"speaker": r"\d{3}", "session": "[1-4]", "shot": "[12]"}
    paths = {values: path for path, values in match_clips(folder, pattern, fields).items()}
    rows, missing = [], []
    for key in product(SUBJECTS, "1234", "12"):
        (subject, session, shot), name = key, "_".join(key)
        if path := paths.pop(key, None):
            role = lausanne_role(subject, int(session), int(shot), configuration)
            rows.append(Row(Clip(path), subject, name, "digits", session, role=role))
        else:
            missing.append(name)
    if not rows:
        raise no_match(folder, pattern)
    warn_about(missing, "This is not the whole Lausanne protocol. Clips are missing")
    warn_about([path.name for path in paths.values()], "Left out, as no Lausanne subject")
    return rows
