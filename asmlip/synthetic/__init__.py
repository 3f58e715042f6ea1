"""A seeded, synthetic corpus of talking mouths. No real person is in it."""

from asmlip.synthetic.corpus import WORDS, Take, render_take, write_corpus

__all__ = ["WORDS", "Take", "render_take", "write_corpus"]
