"""The system and lip model behind a gallery's features, which must be those behind a probe's."""

import dataclasses
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from asmlip.errors import InputError
from asmlip.gallery.calibration import DEFAULT_FAR
from asmlip.gallery.store import Store, pack, unpack
from asmlip.lips import LipModel, load_lips
from asmlip.systems import SYSTEM_NAMES, System, make_system


@dataclass(frozen=True)
class Setup:
    """A system and a lip model. ``spec`` names the system, unless it is a user's own."""

    system: System
    lips: LipModel
    spec: str | None

    @classmethod
    def choose(
        cls, store: Store | None, system: str | System | None, lips: LipModel | None
    ) -> Self:
        """Take what is given, else what the gallery was made with, else the defaults."""
        if system is None and store is None:
            system = "default"
        elif system is None and store is not None:
            recorded = record(store)
            if (system := recorded["spec"]) is None:
                raise InputError(
                    f"{store.path}: the gallery was made with a system of your own, "
                    f"{recorded['system']}. In Python, pass that to Gallery, or change to another "
                    "with `asmlip gallery rebuild --system NAME`."
                )
        assert system is not None
        if lips is not None:
            lips = LipModel.from_arrays(lips.to_arrays())  # exactly as it will be read back
        elif store is not None and (kept := store.find("meta", "lips")):
            try:
                lips = LipModel.from_arrays(unpack(kept))
            except ValueError as error:
                raise InputError(
                    f"{store.path}: its lip model cannot be used: {error}. Change to another "
                    "with `asmlip gallery rebuild` and --lips or --built-in-lips."
                ) from None
        if isinstance(system, str):
            return cls(make_system(system), lips or load_lips(), system.strip())
        return cls(system, lips or load_lips(), _spec_of(system))

    @property
    def name(self) -> str:
        """What to call the system in a message."""
        return self.spec or type(self.system).__name__

    @property
    def has_threshold(self) -> bool:
        """Whether the system ships one."""
        return self.system.threshold(DEFAULT_FAR) is not None

    def save(self, store: Store) -> None:
        """Record this as what the gallery's features are made with."""
        store.put("meta", "setup", json.dumps({"spec": self.spec, **self._identity()}).encode())
        store.delete("meta", "lips")
        if self.lips.digest != load_lips().digest:
            store.put("meta", "lips", pack(self.lips.to_arrays()))

    def require_match(self, store: Store) -> None:
        """Refuse to mix this setup's features with the gallery's, if they could differ."""
        recorded, identity = record(store), self._identity()
        theirs = recorded["spec"] or recorded["system"]
        for key, what in (
            ("system", f"the system {theirs}, not {self.name}"),
            ("settings", f"other settings of {theirs}"),
            ("revision", f"another version of {theirs}"),
            ("lips", "another lip model"),
        ):
            if recorded[key] != identity[key]:
                raise InputError(
                    f"{store.path}: the speakers were enrolled with {what}. "
                    "`asmlip gallery rebuild` converts them, and needs no original clip."
                )

    def _identity(self) -> dict[str, Any]:
        return {
            "system": type(self.system).__name__,
            "settings": json.loads(json.dumps(_settings(self.system), default=_digest)),
            "revision": self.system.revision,
            "lips": self.lips.digest,
        }


def record(store: Store) -> dict[str, Any]:
    """Return what `Setup.save` wrote."""
    return json.loads(store.get("meta", "setup"))


def _settings(system: System) -> dict[str, Any]:
    return {field.name: getattr(system, field.name) for field in dataclasses.fields(system)}


def _digest(setting: object) -> str:
    """Stand in for a setting that JSON cannot hold, such as an array."""
    import joblib

    return joblib.hash(setting)


def _spec_of(system: System) -> str | None:
    """Find the name and settings that make ``system``, so that commands can open its gallery."""
    for name in SYSTEM_NAMES if type(system).__module__.startswith("asmlip.") else ():
        if type(plain := make_system(name)) is type(system):
            changed = [
                f"{key}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"
                for key, value in _settings(system).items()
                if value != getattr(plain, key)
            ]
            spec = f"{name}:{','.join(changed)}".rstrip(":")
            with suppress(InputError):
                if make_system(spec) == system:
                    return spec
    return None
