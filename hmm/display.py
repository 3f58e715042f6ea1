"""A model as a notebook shows it."""

import numpy as np

from hmm.model import HMM

_MOST_STATES, _MOST_LISTED = 32, 6


def as_html(model: HMM) -> str:
    """Return a table with a row for each state, numbered from 0 as in the arrays."""
    rows = [["State", "Start", "Stay", "Moves to", "End", "Mean stay, frames", "Mixture weights"]]
    for state, transitions in enumerate(model.transitions[:_MOST_STATES]):
        stay = transitions[state]
        moves = [
            f"{other}: {transitions[other]:.3g}"
            for other in np.argsort(-transitions, kind="stable")
            if other != state and transitions[other]
        ]
        rows.append(
            [
                str(state),
                f"{model.start[state]:.3g}",
                f"{stay:.3g}",
                _listed(moves),
                f"{model.end[state]:.3g}",
                f"{1 / (1 - stay):.1f}" if stay < 1 else "∞",
                _listed([f"{weight:.2f}" for weight in model.weights[state]]),
            ]
        )
    header = "".join(f"<th>{cell}</th>" for cell in rows[0])
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows[1:])
    more = f"; the first {_MOST_STATES} states" if model.states > _MOST_STATES else ""
    return (
        f"<p>{repr(model).strip('<>')}{more}</p>"
        f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    )


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_LISTED]) + (", …" if len(items) > _MOST_LISTED else "")
