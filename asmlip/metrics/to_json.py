"""Results as strict JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from asmlip.io.files import replacing
from asmlip.metrics.rates import ErrorRates, Rate


def write_json(path: Path, value: object) -> None:
    with replacing(path) as draft:
        text = json.dumps(plain(value), indent=1, ensure_ascii=False)
        draft.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def plain(value: Any) -> Any:
    """Turn results into what strict JSON can hold. NaN and infinity become null."""
    if dataclasses.is_dataclass(value):
        names = ["value"] if isinstance(value, Rate | ErrorRates) else []
        names += ["low", "high"] if isinstance(value, ErrorRates) else []
        names += [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: plain(getattr(value, name, None)) for name in names}
    if isinstance(value, Mapping):
        return {"" if key is None else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
