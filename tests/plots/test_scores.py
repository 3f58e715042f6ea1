import numpy as np
from matplotlib.figure import Figure

from asmlip.plots.scores import Histogram, plot_distributions


def test_each_kind_of_threshold_has_its_style_and_all_are_inside_the_axes(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, path, **_: figures.append(self) or path.touch()
    )
    thresholds = {"EER": [0.5], "identify": [-7, np.inf, 1], "verify": [9], "none": [np.nan]}
    shares = np.full(4, 0.25)
    edges, paths = np.linspace(0, 1, 5), [tmp_path / "d.svg"]
    plot_distributions({"t": Histogram(edges, {"a": shares, "b": shares}, thresholds)}, paths)
    (axes,), (legend,) = figures[0].axes, figures[0].legends
    low, high = axes.get_xlim()
    assert -9 < low < -7 and 9 < high < 11
    assert [line.get_linestyle() for line in axes.lines] == ["--", "-", "-", ":"]
    assert [text.get_text() for text in legend.texts][2:] == ["EER", "identify", "verify"]
