"""Pictures of the lip model: figures 1 and 2 of Luettin's paper."""

from pathlib import Path
from typing import Any

import numpy as np

from asmlip.arrays import Array
from asmlip.io.outputs import check_output
from asmlip.lips import LipModel
from asmlip.lips.profiles import profile_points
from asmlip.lips.sampling import grid
from asmlip.lips.shape import INNER, OUTER, from_rows
from asmlip.plots.overlays import INNER_COLOUR, OUTER_COLOUR, draw_mouth
from asmlip.plots.saving import FIGURE, save_figure

__all__ = ["draw_mouth", "plot_modes", "plot_profiles"]

_SPREADS = {"−2 s.d.": -2, "mean": 0, "+2 s.d.": 2}


def plot_modes(lips: LipModel, path: Path | str, *, force: bool = False) -> None:
    """Draw the first six shape modes at ±2 standard deviations."""
    check_output(Path(path), FIGURE, force=force)
    figure, panels = _panels(6, "Shape mode")
    pca = lips.shape.pca
    for (row, mode), panel in np.ndenumerate(panels):
        spread = list(_SPREADS.values())[row]
        shape = from_rows(pca.mean + spread * pca.deviations[mode] * pca.modes[mode])
        panel.fill(shape[OUTER].real, shape[OUTER].imag, fc="#f3dcd6", ec="#b5402f")
        panel.fill(shape[INNER].real, shape[INNER].imag, fc="white", ec="#b5402f")
        panel.plot(shape.real, shape.imag, ".", color="#5c1d14", markersize=2)
    save_figure(figure, Path(path), dpi=130)


def plot_profiles(lips: LipModel, path: Path | str, *, force: bool = False) -> None:
    """Draw the mean shape filled in from the mean profile, and from six modes at ±2 deviations."""
    check_output(Path(path), FIGURE, force=force)
    figure, panels = _panels(6, "Profile mode")
    pca, shape = lips.profiles, lips.shape.mean
    # Profiles cross and leave gaps, so a pixel is the weighted mean of the samples near it.
    apart = grid(80, 130)[..., None] / 100 - profile_points(shape).ravel()
    weights = np.exp(-0.5 * np.minimum((apart.real / 0.06) ** 2 + (apart.imag / 0.02) ** 2, 60))
    weights /= weights.sum(axis=-1, keepdims=True)
    style = {"cmap": "gray", "vmin": -2.5, "vmax": 2, "extent": (-0.65, 0.65, 0.4, -0.4)}
    for (row, mode), panel in np.ndenumerate(panels):
        spread = list(_SPREADS.values())[row]
        levels = weights @ (pca.mean + spread * pca.deviations[mode] * pca.modes[mode])
        edge = profile_points(shape)[OUTER, -1]
        [outline] = panel.fill(edge.real, edge.imag, fill=False, lw=0)
        panel.imshow(levels, interpolation="bilinear", **style).set_clip_path(outline)
        for ring, colour in ((OUTER, OUTER_COLOUR), (INNER, INNER_COLOUR)):
            panel.fill(shape[ring].real, shape[ring].imag, fill=False, ec=colour, lw=0.3)
    save_figure(figure, Path(path), dpi=130)


def _panels(modes: int, title: str) -> tuple[Any, Array]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1.7 * modes, 3.9))
    layout = {"left": 0.035, "right": 0.995, "top": 0.92, "bottom": 0.01, "wspace": 0, "hspace": 0}
    panels = figure.subplots(len(_SPREADS), modes, squeeze=False, gridspec_kw=layout)
    for panel in panels.flat:
        panel.set(xlim=(-0.65, 0.65), ylim=(0.48, -0.44), aspect="equal", xticks=[], yticks=[])
        panel.spines[:].set_visible(False)
    for mode, panel in enumerate(panels[0], 1):
        panel.set_title(f"{title} {mode}", fontsize=11)
    for label, panel in zip(_SPREADS, panels[:, 0], strict=True):
        panel.set_ylabel(label, fontsize=11)
    return figure, panels
