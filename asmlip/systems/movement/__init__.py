"""The control that sees how the lips move, and not how they look."""

from asmlip.systems.movement.system import Movement

__all__ = ["Movement"]
