"""Histograms of codes over overlapping blocks (Chan's equations 2 and 3)."""

import math

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.texture.codes import top_codes
from hmm.compiling import kernel

MAX_VALUES = 2**20  # in one descriptor; the paper's has 57,600


def top_histograms(
    volume: Array,
    *,
    code: str = "locp",
    points: int = 8,
    radius: float = 3,
    grid: tuple[int, ...] = (5, 5, 3),
    overlap: float = 0.7,
) -> Array:
    """Count the codes of a (T, H, W) uint8 volume in each block: (blocks, 3 * 2**points).

    ``grid`` gives the blocks along X, Y and T, and neighbours share ``overlap`` of their length.
    Blocks are in the order of the volume's axes: T, then Y, then X. A row holds the XY, XT and
    YT histograms.

    >>> top_histograms(np.zeros((20, 51, 61), np.uint8)).shape
    (75, 768)
    """
    codes = top_codes(volume, code=code, points=points, radius=radius)
    check_blocks(grid, overlap, points, radius, np.shape(volume)[1:])
    periods = spans(len(codes), grid[2], overlap)
    return count_blocks(codes, points, periods, grid[:2], overlap).reshape(math.prod(grid), -1)


def check_blocks(
    grid: tuple[int, ...], overlap: float, points: int, radius: float, size: tuple[int, ...]
) -> None:
    """Refuse blocks that cannot be laid over frames of ``size``, (height, width)."""
    written = "x".join(map(str, grid))
    if len(grid) != 3 or not all(isinstance(n, int | np.integer) and n >= 1 for n in grid):
        raise InputError(f"grid takes the blocks along X, Y and T, as in 5x5x3, not {written}.")
    rows, columns = (max(length - 2 * math.ceil(radius), 0) for length in size)
    if grid[0] > columns or grid[1] > rows:
        raise InputError(
            f"a grid of {written} is finer than the {columns}×{rows} pixels that have codes."
        )
    if math.prod(grid) * 3 * 2**points > MAX_VALUES:
        raise InputError(
            f"a grid of {written} with {points} points gives over {MAX_VALUES:,} bins. "
            "Use fewer blocks or points."
        )
    if not 0 <= overlap < 1:
        raise InputError(f"overlap must be at least 0 and below 1, not {overlap:g}.")


def spans(length: int, blocks: int, overlap: float) -> Array:
    """Return the ``[start, end)`` of equal blocks that cover ``length``, none of them empty."""
    size = length / (1 + (blocks - 1) * (1 - overlap))
    starts = np.arange(blocks) * (1 - overlap)
    edges = np.rint(size * np.column_stack([starts, starts + 1])).astype(np.int64)
    edges[:, 0] = np.minimum(edges[:, 0], length - 1)
    edges[:, 1] = np.maximum(edges[:, 1], edges[:, 0] + 1)
    return edges


def count_blocks(
    codes: Array, points: int, periods: Array, grid: tuple[int, ...], overlap: float
) -> Array:
    """Return the counts (periods, Y × X blocks, 3 * 2**points) within each span of frames."""
    # The blocks' edges cut the volume into cells. A pixel lies in many blocks but in one cell,
    # so it is counted once, and the cells are then added up along each axis.
    axes = periods, spans(codes.shape[2], grid[1], overlap), spans(codes.shape[3], grid[0], overlap)
    edges = [np.unique(blocks) for blocks in axes]
    frame_cell, row_cell, column_cell = (
        np.repeat(np.arange(len(e) - 1, dtype=np.uint32), np.diff(e)) for e in edges
    )
    counts = np.zeros((*(len(e) - 1 for e in edges), 3 * 2**points), np.int32)
    _count_cells(codes[edges[0][0] : edges[0][-1]], frame_cell, row_cell, column_cell, counts)
    for axis, (blocks, edge) in enumerate(zip(axes, edges, strict=True)):
        cells = counts.swapaxes(0, axis)
        sums = [cells[a:b].sum(axis=0, dtype=np.int32) for a, b in np.searchsorted(edge, blocks)]
        counts = np.stack(sums).swapaxes(0, axis)
    return counts.reshape(len(periods), grid[0] * grid[1], -1)


@kernel()
def _count_cells(
    codes: Array, frame_cell: Array, row_cell: Array, column_cell: Array, counts: Array
) -> None:
    frames, planes, rows, columns = codes.shape
    bins = counts.shape[3] // planes
    starts = (column_cell * counts.shape[3]).astype(np.uint32)  # unsigned: no wrap-around test
    flat = counts.ravel()
    for frame in range(frames):
        for row in range(rows):
            cell = (frame_cell[frame] * counts.shape[1] + row_cell[row]) * counts.shape[2]
            xy_counts = flat[cell * counts.shape[3] :]
            xt_counts, yt_counts = xy_counts[bins:], xy_counts[2 * bins :]
            xy, xt, yt = codes[frame, 0, row], codes[frame, 1, row], codes[frame, 2, row]
            for column in range(columns):
                start = starts[column]
                a, b, c = start + xy[column], start + xt[column], start + yt[column]
                xy_counts[a] += 1
                xt_counts[b] += 1
                yt_counts[c] += 1
