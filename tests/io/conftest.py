from fractions import Fraction

import av
import numpy as np
import pytest


@pytest.fixture(scope="session")
def encode():
    """Save images with PyAV alone, so that the reader is not tested against its own writer."""

    def save(
        path, images, codec="libx264", layout="yuv420p", *, rate=25, times=None, source="gray",
        options=None, muxer=None, tag=None, filters=(), sound=0.0,
    ):  # fmt: skip
        frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(i), source) for i in images]
        unit = Fraction(1, rate if times is None else 1000)
        full = layout.startswith(("yuvj", "gray", "rgb"))
        for at, frame in enumerate(frames):
            frames[at] = frame = frame.reformat(
                format=layout,
                src_color_range="JPEG",
                dst_color_range="JPEG" if full else "MPEG",
                threads=1,
            )
            frame.pts, frame.time_base = at if times is None else round(times[at] * 1000), unit
        if filters:
            graph = av.filter.Graph()
            start = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=unit)
            nodes = [graph.add(*step) for step in filters]
            graph.link_nodes(start, *nodes, graph.add("buffersink")).configure()
            frames = [graph.vpush(frame) or graph.vpull() for frame in frames]
        quick = {"libx264": {"preset": "superfast"}, "libvpx": {"cpu-used": "16", "b": "2M"}}
        quick["wmv2"] = {"qmax": "2"}
        quick["libx265"] = {"x265-params": "log-level=none:pools=none:frame-threads=1"}
        if len(frames) < 3:  # x265 would leave their decoding times uninitialised
            quick["libx265"]["x265-params"] += ":bframes=0"
        with av.open(str(path), "w", options=muxer or {}) as video:
            stream = video.add_stream(codec, rate, quick.get(codec, {}) | (options or {}))
            coder = stream.codec_context
            coder.width, coder.height, coder.pix_fmt = frames[0].width, frames[0].height, layout
            stream.codec_context.time_base, stream.codec_context.thread_count = unit, 1
            if tag:
                tag(stream)
            audio = video.add_stream("mp2", 32000, layout="mono") if sound else None
            for frame in [*frames, None]:
                video.mux(stream.encode(frame))
            if audio:
                silence = av.AudioFrame.from_ndarray(
                    np.zeros((1, int(32000 * sound)), "int16"), "s16", "mono"
                )
                silence.sample_rate, silence.pts = 32000, 0
                video.mux(audio.encode(silence) + audio.encode())
        return path

    return save


@pytest.fixture(scope="session")
def hdr():
    """Turn ordinary grey into 16-bit HLG or PQ signals, with white at 203 nits (BT.2408)."""

    def convert(images, transfer):
        nits = 203 * (np.arange(256) / 255) ** 2.4
        if transfer == 16:
            power = (nits / 10000) ** (2610 / 16384)
            signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
        else:
            scene = (nits / 1000) ** (1 / 1.2)
            bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
            signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
        return np.rint(signal * 65535).astype(np.uint16)[np.asarray(images)]

    return convert
