"""The report of an evaluation: its page, its figures and its worst errors."""
