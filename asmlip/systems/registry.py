"""Systems by name: ``NAME[:key=value,...]``."""

import dataclasses
import importlib
import math
from typing import Any

from asmlip.errors import InputError
from asmlip.systems.base import System

# name -> (module, class, the settings that the name itself fixes). A module is imported only
# when one of its systems is asked for.
_SYSTEMS: dict[str, tuple[str, str, dict[str, str]]] = {
    "default": ("default", "Default", {}),
    **{
        f"asm-{mode}{suffix}": ("luettin", f"Asm{mode.upper()}", {"parts": parts})
        for mode in ("td", "ti")
        for suffix, parts in (("", "both"), ("-shape", "shape"), ("-intensity", "intensity"))
    },
    **{
        f"{code}-{classifier.lower()}": ("chan", f"Top{classifier}", {"code": code})
        for code in ("locp", "lbp")
        for classifier in ("KDA", "LDA", "Chi2")
    },
    **{f"locp-hmm-{mode}": ("locp_hmm", f"LocpHmm{mode.upper()}", {}) for mode in ("td", "ti")},
    **{f"features-{mode}": ("features", f"Features{mode.upper()}", {}) for mode in ("td", "ti")},
}

SYSTEM_NAMES = tuple(_SYSTEMS)


def make_system(spec: str) -> System:
    """Return the system that ``spec`` names, such as ``asm-ti:states=5,mixtures=2``."""
    name, _, written = (part.strip() for part in spec.partition(":"))
    if name.lower() not in _SYSTEMS:
        raise InputError(f"There is no system {name!r}. Choose from {', '.join(_SYSTEMS)}.")
    module, class_name, fixed = _SYSTEMS[name.lower()]
    kind = getattr(importlib.import_module(f"asmlip.systems.{module}"), class_name)
    defaults = {f.name: f.default for f in dataclasses.fields(kind) if f.name not in fixed}
    settings: dict[str, Any] = {}
    try:
        for item in filter(str.strip, written.split(",")):
            key, _, text = (part.strip() for part in item.partition("="))
            key = key.lower().replace("-", "_")
            if key not in defaults:
                raise InputError(f"there is no setting {key!r}. Choose from {', '.join(defaults)}.")
            if key in settings:
                raise InputError(f"{key} is given twice.")
            settings[key] = _convert(key, text, defaults[key])
        return kind(**fixed, **settings)
    except InputError as error:
        raise InputError(f"{spec}: {error}") from None


def _convert(key: str, text: str, default: Any) -> Any:
    """Read a setting as the type of its default."""
    try:
        if isinstance(default, bool):
            return {"true": True, "yes": True, "false": False, "no": False}[text.lower()]
        if isinstance(default, tuple):
            return tuple(int(number) for number in text.lower().split("x"))
        value = type(default)(text)
        if not isinstance(value, float) or math.isfinite(value):
            return value
    except (KeyError, ValueError):
        pass
    example = "x".join(map(str, default)) if isinstance(default, tuple) else str(default).lower()
    raise InputError(f"{key} takes a value such as {example}, not {text!r}.")
