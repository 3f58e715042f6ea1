"""Simulated videos of photographs, made from the frames of a real clip."""

import io

import av
import numpy as np

from asmlip.lips import track
from asmlip.lips.sampling import sample, to_8_bits
from asmlip.lips.shape import as_complex, pose

KINDS = ("held", "moved", "bent", "finger", "pen", "alternating", "three stills", "fading")


class Photographs:
    """Stills of one person, from the most closed mouth of a clip to the most open."""

    def __init__(self, frames):
        found = track(frames)
        points = as_complex(found.contours)
        order = np.argsort(np.abs(points[:, 35] - points[:, 25]))
        chosen = order[[0, len(order) // 2, -1]]
        self.stills = np.array([frames[index] for index in found.indices[chosen]])
        centres, axes = pose(points[chosen])
        self.centre, self.width = centres.mean(), np.abs(axes).mean()
        rows, columns = np.indices(self.stills.shape[1:])
        self.places = ((columns + 1j * rows - self.centre) / self.width).astype(np.complex64)

    def video(self, kind, rng, frames=50):
        """Return (T, H, W) frames of one of `KINDS`, with settings drawn from ``rng``."""
        sway = rng.uniform(0.5, 1) if kind == "moved" else rng.choice([0, 0, 0.3])
        move = swaying(rng, sway * (kind != "held"))
        bend = bending(rng) if kind == "bent" else lambda places, time: places
        cover = passing(rng, kind) if kind in ("finger", "pen") else lambda levels, *_: levels
        still, hold = rng.integers(3), rng.choice([1, 2, 3, 5, 8, 12, frames // 2])
        noise = rng.normal(0, rng.choice([0.5, 2, 2, 5]), (3, *self.places.shape)).astype("f4")
        video = []
        for frame in range(frames):
            picture = self._picture(kind, still, frame / hold, frame)
            if sway or kind == "bent":
                places = bend(move(self.places, frame / 25), frame / 25)
                picture = sample(picture[None], (self.centre + self.width * places)[None])[0]
            picture = cover(picture, self.places, frame / frames)
            video.append(to_8_bits(picture + np.roll(noise, rng.integers(noise.size))[0]))
        return np.array(video)

    def _picture(self, kind, still, step, frame):
        if kind == "alternating":
            return self.stills[2 * (int(step) % 2)]
        if kind == "three stills":
            return self.stills[int(frame / 4) % 3]
        if kind == "fading":
            share = 0.5 + 0.5 * np.sin(frame / 2)
            return to_8_bits(share * self.stills[0] + (1 - share) * self.stills[2])
        return self.stills[still]


def swaying(rng, size):
    """Return a function that shifts, turns and tilts places, which are in mouth widths."""
    phases, speeds = rng.uniform(0, 7, 6), rng.uniform(1, 6, 6)

    def move(places, time):
        x, y, turn, zoom, *tilt = (size * np.sin(phases + speeds * time)).tolist()
        depth = 1 + 0.06 * (tilt[0] * places.real + tilt[1] * places.imag).clip(-8, 8)
        return places / depth * complex(np.exp(0.08 * complex(zoom, turn))) + 0.25 * complex(x, y)

    return move


def bending(rng):
    """Return a function that sends a ripple of up to a tenth of a mouth width through places."""
    across = complex(rng.choice([1, 1j, 1j, np.exp(1j * rng.uniform(0, 7))]))
    along = complex(rng.choice([1, 1j, 1j, np.exp(1j * rng.uniform(0, 7))]))
    number, size = 2 * np.pi / np.exp(rng.uniform(np.log(0.9), np.log(5))), rng.uniform(0.03, 0.1)
    size, phase, speed = float(min(size, 0.6 / number)), rng.uniform(0, 7), rng.uniform(4, 20)
    travels = rng.random() < 0.5

    def bend(places, time):
        angles = float(number) * (places / across).real + phase + travels * speed * time
        return places + size * along * np.sin(angles) * float(travels or np.sin(speed * time))

    return bend


def passing(rng, kind):
    """Return a function that draws a finger or a pen, whose way crosses the lips by time 1."""
    half_width = rng.uniform(0.09, 0.25) if kind == "finger" else rng.uniform(0.025, 0.09)
    turn = complex(np.exp(1j * rng.choice([0, 0, np.pi / 2, -np.pi / 2, rng.uniform(0, 7)])))
    tone = rng.uniform(0.7, 1.5) if kind == "finger" else rng.choice([0.1, 0.3, 0.6, 2])
    shading, tip = rng.choice([0, 0.2, 0.5]), rng.uniform(-1.5, 0.1)
    passes, reach = rng.choice([1, 1, 2, 5]), rng.choice([0.4, 0.8, 1.5])

    def cover(levels, places, time):
        turned = places / turn - reach * float(np.cos(np.pi * passes * time))
        distance = np.hypot(turned.real, (tip - turned.imag).clip(0))
        front = tone * levels[np.abs(places) < 1].mean() * (1 - shading * distance / half_width)
        return levels + ((half_width - distance) * 50 + 0.5).clip(0, 1) * (front - levels)

    return cover


def compressed(frames, crf=23):
    """Return grey frames as an H.264 file in memory."""
    with av.open(file := io.BytesIO(), "w", format="matroska") as video:
        stream = video.add_stream(
            "libx264", 25, {"crf": str(crf), "preset": "veryfast", "threads": "1"}
        )
        stream.height, stream.width = (side // 2 * 2 for side in frames[0].shape)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        video.mux(stream.encode())
    return file
