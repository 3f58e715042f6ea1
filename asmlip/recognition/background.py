"""Training the default system's background on a user's own corpus."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from asmlip.errors import InputError
from asmlip.io import Clip, Row
from asmlip.io.clip import jobs_for
from asmlip.lips import LipModel, Mouth, load_lips
from asmlip.parallel import one_thread, parallel_map
from asmlip.recognition.clips import read_clip
from asmlip.recognition.thresholds import trust_in
from asmlip.systems.default import Default
from asmlip.systems.default.background import Background, ScoreScale, load_background
from asmlip.systems.default.features import Looks
from asmlip.systems.default.fitting import fit_scale, fit_speech
from asmlip.systems.default.observations import Observations, observe

FEWEST_PEOPLE = 5
_LEAST_FRAMES_TO_HALVE = 16


def train_background(
    rows: Iterable[Row],
    *,
    lips: LipModel | None = None,
    jobs: int | None = None,
    skipped: Callable[[InputError], object] | None = None,
) -> Background:
    """Fit the HMM of lip shapes and the scale of scores to the people in ``rows``.

    They should be filmed as the gallery's people will be. Somebody with one clip gives true claims
    from its halves. A clip that cannot be used is passed to ``skipped``, or else raises.

    >>> train_background(list_folders("demo/clips")).save("ours.npz")
    >>> gallery = Gallery("people.gallery", system="default:background=ours.npz")
    """
    rows, people = list(rows), dict[str, list[list[Observations]]]()
    work = partial(_observe, lips or load_lips())
    results = parallel_map(
        work,
        [row.clip for row in rows],
        jobs=jobs_for((row.clip for row in rows), jobs),
        label="Tracking",
    )
    for row, result in zip(rows, results, strict=True):
        if not isinstance(result, InputError):
            people.setdefault(row.speaker, []).append(result)
        elif skipped is None:
            raise result
        else:
            skipped(result)
    corpus = {
        name: [whole for whole, *_ in clips] if len(clips) > 1 else clips[0][1:] or clips[0]
        for name, clips in people.items()
    }
    if (count := sum(len(clips) > 1 for clips in corpus.values())) < FEWEST_PEOPLE:
        raise InputError(
            f"A background needs {FEWEST_PEOPLE} people with two usable clips or one of a second, "
            f"and there are {count}. Twenty or more are better."
        )
    shipped = load_background()
    with one_thread():
        background = fit_speech(shipped, corpus)
        scale = fit_scale(background, [corpus])
    if scale.slope <= 0:
        raise InputError("These clips match other people's better than their own. Check the names.")
    scale = _blended(scale, shipped.scale, trust_in(len(corpus)))
    return replace(background, scale=scale, trained_on=tuple({*shipped.trained_on, *corpus}))


def _observe(lips: LipModel, clip: Clip) -> list[Observations] | InputError:
    """Return the observations of a clip and, if it is long enough, of its two halves."""
    try:
        checked = read_clip(clip, Default(), lips)
        if checked.refusal:
            raise InputError(checked.refusal)
    except InputError as error:
        return error
    mouth = checked.recording[checked.usable]
    assert isinstance(mouth, Mouth)
    middle = len(mouth) // 2
    halves = [mouth[:middle], mouth[middle:]] if len(mouth) >= _LEAST_FRAMES_TO_HALVE else []
    seen = [observe(part) for part in (mouth, *halves)]
    refusal = checked.refusal_by(Default(), Looks.of(seen[0], load_background()).to_rows())
    return InputError(refusal) if refusal else seen


def _blended(fitted: ScoreScale, shipped: ScoreScale, trust: float) -> ScoreScale:
    """A few people seldom include look-alikes, so they may loosen the scale only by ``trust``."""

    def safer(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.maximum(ours, theirs + trust * (ours - theirs))

    deviations = safer(fitted.stranger_deviations, shipped.stranger_deviations)
    high = (scale.stranger_means + 2.33 * scale.stranger_deviations for scale in (fitted, shipped))
    means = safer(*high) - 2.33 * deviations
    return replace(fitted, stranger_means=means, stranger_deviations=deviations)
