import io
import re
from xml.etree import ElementTree

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image

from asmlip.plots.curves import plot_det, plot_roc
from asmlip.plots.figure import COLOURS
from asmlip.plots.scores import plot_confusion


def texts(path):
    """Each text of an SVG file, which must start inside the picture."""
    root = ElementTree.parse(path).getroot()
    size = [float(number) for number in root.get("viewBox").split()[2:]]
    found = list(root.iter("{http://www.w3.org/2000/svg}text"))
    for text in found:
        place = [text.get("x"), text.get("y")]
        place = place if place[0] else re.findall(r"-?[\d.]+", text.get("transform"))[:2]
        assert all(0 <= float(at) <= most for at, most in zip(place, size, strict=True))
    return [text.text for text in found]


def test_sixteen_systems_have_their_own_styles_and_a_perfect_one_is_on_the_axes(tmp_path):
    curves = {f"system {n}": ([1, n / 100, 0], [0, n / 100, 1]) for n in range(16)}
    plot_det(curves, [tmp_path / "det.svg"], trials=(100_000, 400))
    shown = texts(tmp_path / "det.svg")
    assert set(curves) <= set(shown) and shown.count("0") == 2
    styles = re.findall(
        r'style="(fill: none;[^"]*width: 1\.3[^"]*)"', (tmp_path / "det.svg").read_text()
    )
    assert len(set(styles)) == 16


def test_a_large_confusion_matrix_names_only_as_many_as_fit(tmp_path):
    names = [f"\x01{n} {'long ' * 20}" for n in range(295)]
    plot_confusion(np.eye(295, dtype=int), names, [tmp_path / "c.svg"], title="many")
    shown = [text for text in texts(tmp_path / "c.svg") if "…" in text]
    assert 20 <= len(shown) <= 40 and max(map(len, shown)) <= 14


def test_tied_and_perfect_curves_all_leave_their_colour_in_the_picture():
    curves = {
        f"perfect {n}": ([1, *[0] * (n + 2)], [0, *np.linspace(0, 1, n + 2)]) for n in range(3)
    }
    curves |= {f"tied {n}": ([1, 0.1, 0], [0, 0.1, 1]) for n in range(3)}
    for figure in (plot_det(curves, trials=(900, 90)), plot_roc(curves, impostor_trials=900)):
        [axes] = figure.axes
        assert axes.texts[0].get_text().startswith("No errors: perfect 0")
        figure.legends[0].set_visible(False)
        pixels = np.asarray(Image.open(io.BytesIO(figure._repr_png_())).convert("RGB")) / 255
        for colour in COLOURS[:6]:
            assert np.sum(abs(pixels - to_rgb(colour)).max(axis=2) < 0.03) > 30, colour


def test_a_curve_that_is_worse_than_chance_is_still_on_the_axes():
    [axes] = plot_det({"reversed": ([1, 0.95, 0], [0, 0.95, 1])}, trials=(900, 90)).axes
    assert axes.viewLim.contains(*axes.lines[0].get_xydata()[1])
