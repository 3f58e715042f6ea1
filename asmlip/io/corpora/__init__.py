"""Protocols made from the way known corpora lie on disk. Save them with `write_protocol`.

Clips that are missing or left out are reported as warnings.
"""

from asmlip.io.corpora.lausanne import xm2vts
from asmlip.io.corpora.layouts import avletters, folders, grid, tulips1
from asmlip.io.corpora.split import Split

__all__ = ["Split", "avletters", "folders", "grid", "tulips1", "xm2vts"]
