"""One GRID recording, saved in many ways, names the same speaker."""

import csv
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from asmlip.evaluation import evaluate
from asmlip.io import Clip, Row

SYSTEM = "default"
SPEAKER = "s3"
FORMS = (
    *("plain.mp4", "rotated.mp4", "mirrored.mp4", "10-bit.mp4", "hlg.mp4", "pq.mp4", "wide.mp4"),
    *("interlaced.dv", "palette.gif", "15.mp4", "30.mp4", "60.mp4", "variable.mkv", "live.webm"),
    *("frames", "unequal frames", "массив 1.npy"),
)


def grey(video):
    return np.array([Image.fromarray(image).convert("L") for image in video])


def resized(video, size):
    return np.array([Image.fromarray(image).resize(size) for image in video])


def save_forms(folder, video, encode, hdr):
    def save(name, images=video, *args, **options):
        encode(folder / name, images, *args, **{"source": "rgb24"} | options)

    def at(times):
        return video[np.minimum(np.rint(times * 25).astype(int), len(video) - 1)]

    def tag(name, value):
        return lambda stream: setattr(stream.codec_context, name, value)

    save("plain.mp4")
    save("rotated.mp4", np.rot90(video, axes=(1, 2)), tag=lambda s: s.set_display_rotation(-90))
    save("mirrored.mp4", video[:, :, ::-1], tag=lambda s: s.set_display_rotation(0, hflip=True))
    save("10-bit.mp4", layout="yuv420p10le")
    for name, transfer in (("pq.mp4", 16), ("hlg.mp4", 18)):
        options = {"layout": "yuv420p10le", "source": "gray16le", "options": {"crf": "16"}}
        options["filters"] = [("setparams", f"color_trc={transfer}")]
        save(name, hdr(grey(video), transfer), tag=tag("color_trc", transfer), **options)
    save("wide.mp4", resized(video, (240, 288)), tag=tag("sample_aspect_ratio", Fraction(3, 2)))
    woven = resized(video, (720, 576))
    woven[:-1, ::2] = woven[:-1, ::2] // 2 + woven[1:, ::2] // 2  # the top field comes later
    save("interlaced.dv", woven, "dvvideo", filters=[("setfield", "bff")])
    first, *rest = map(Image.fromarray, video)
    palette = first.quantize()
    palette.save(
        folder / "palette.gif",
        append_images=[i.quantize(palette=palette) for i in rest],
        duration=40,
    )
    seconds = len(video) / 25
    for rate in (15, 30, 60):
        save(f"{rate}.mp4", at(np.arange(0, seconds, 1 / rate)), rate=rate)
    times = np.cumsum([0, *np.random.default_rng(0).uniform(0.015, 0.08, 100)])
    times = times[times < seconds]
    save("variable.mkv", at(times), times=times)
    save("live.webm", at(times), "libvpx", rate=1000, times=times, muxer={"live": "1"})
    for name, step in (("frames", 0), ("unequal frames", 10)):
        (folder / name).mkdir()
        for number, image in enumerate(video, 1):
            size = (360 + number % 3 * 5 * step, 288 + number % 3 * 4 * step)
            Image.fromarray(image).resize(size).save(folder / name / f"F{number}.JPG", quality=90)
    np.save(folder / "массив 1.npy", video / np.float32(255))


@pytest.fixture(scope="module")
def best_speakers(shared, tmp_path_factory, encode, hdr):
    folder, grid = tmp_path_factory.mktemp("forms"), shared / "data/grid"
    rows = [
        Row(Clip(path), path.parent.name, f"{path.parent.name}/{path.stem}", role="enroll")
        for speaker in sorted(grid.glob("s*"))
        for path in sorted(speaker.glob("*.mpg"))[:2]
    ]
    with av.open(sorted((grid / SPEAKER).glob("*.mpg"))[2]) as file:
        video = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    save_forms(folder, video[20:50], encode, hdr)
    rows += [Row(Clip(folder / name), SPEAKER, name, role="test") for name in FORMS]
    result = evaluate(rows, [SYSTEM], folder / "results", jobs=1, report=False)
    assert result.failures == []
    lines = (result.folders[SYSTEM] / "scores-test.csv").read_text("utf-8").splitlines()
    scores = sorted(csv.DictReader(lines), key=lambda row: float(row["score"]))
    return {row["probe_template_id"]: row["bio_ref_subject_id"] for row in scores}


@pytest.mark.parametrize("form", FORMS)
def test_the_speaker_does_not_depend_on_how_a_clip_was_saved(best_speakers, form):
    assert best_speakers[form] == SPEAKER
