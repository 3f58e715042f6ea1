"""The lip models and the tracker."""

from asmlip.lips.mouth import Mouth


class LipModel: ...


__all__ = ["LipModel", "Mouth"]
