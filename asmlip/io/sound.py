"""Carrying a clip's sound over into a new video."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard

from asmlip.io.clip import Clip
from asmlip.io.container import open_container

_COPIED = ("aac", "mp3", "ac3", "eac3")  # which play in every container that we write


@contextmanager
def sound_of(
    clip: Clip, output: OutputContainer, start: float
) -> Iterator[Iterator[tuple[float, "av.Packet[Any]"]]]:
    """Add a clip's main sound stream to ``output``, and give its packets, each with its time.

    Times count from ``start`` seconds after the clip's first frame. Sound is copied where it can
    be, and else encoded as AAC.
    """
    with open_container(clip) as source:
        audio = source.streams.best("audio")
        if not isinstance(audio, av.AudioStream) or audio.codec_context is None:
            yield iter(())
            return
        video = source.streams.best("video")
        start += float((video.start_time or 0) * (video.time_base or 0)) if video else 0
        for stream in source.streams:
            stream.discard = Discard.default if stream is audio else Discard.all
        if audio.codec_context.codec.canonical_name in _COPIED:
            yield _copied(source, audio, output.add_stream_from_template(audio, opaque=True), start)
        else:
            layout = "mono" if audio.layout.nb_channels == 1 else "stereo"
            yield _encoded(source, audio, output.add_stream("aac", 48_000, layout=layout), start)


def _copied(
    source: InputContainer, audio: av.AudioStream, target: av.AudioStream, start: float
) -> Iterator[tuple[float, "av.Packet[Any]"]]:
    unit, last = float(audio.time_base or 1), -1
    for packet in source.demux(audio):
        if packet.pts is not None and (stamp := packet.pts - round(start / unit)) > last:
            packet.pts = packet.dts = last = stamp
            packet.stream = target
            yield stamp * unit, packet


def _encoded(
    source: InputContainer, audio: av.AudioStream, target: av.AudioStream, start: float
) -> Iterator[tuple[float, "av.Packet[Any]"]]:
    samples = None  # counted from the first frame on, so that the clock never runs backwards
    for packet in source.demux(audio):
        try:
            frames = packet.decode()
        except av.FFmpegError:  # a damaged moment, as players pass over it
            continue
        for frame in frames:
            if (time := (frame.time or 0) - start) >= 0 and isinstance(frame, av.AudioFrame):
                samples = max(samples or 0, round(time * frame.rate))
                frame.pts, frame.time_base = samples, Fraction(1, frame.rate)
                samples += frame.samples
                yield from ((time, encoded) for encoded in target.encode(frame))
    yield from ((0.0, encoded) for encoded in target.encode())
