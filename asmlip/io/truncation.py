"""Telling from a container's own sizes that its end is missing, which FFmpeg passes over."""

import os
from typing import BinaryIO

_ASF_HEADER = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def is_cut_short(file: BinaryIO) -> bool:
    """Whether an MP4, MOV, MKV, WebM, AVI, WMV, GIF or DV file is shorter than it says."""
    size = file.seek(0, os.SEEK_END)
    head = _read(file, 0, 256)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return _end_of_boxes(file, size) > size
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return _end_of_segment(head) > size
    if head.startswith(b"RIFF") and head[8:11] == b"AVI":
        return _end_of_chunks(file) > size
    if head.startswith(_ASF_HEADER):
        return _end_of_asf(_read(file, 0, 65536)) > size
    if head.startswith(b"GIF8"):
        return not _read(file, max(0, size - 512), 512).rstrip(b"\0\r\n ").endswith(b";")
    if head.startswith(b"\x1f\x07\x00") and len(head) > 3:  # raw DV: PAL or NTSC frames
        return size % (144_000 if head[3] & 0x80 else 120_000) != 0
    return False


def _end_of_boxes(file: BinaryIO, size: int) -> int:
    """Return where the last box of media ends. Phones append other things, in any form."""
    position = end = 0
    while position + 8 <= size:
        box = _read(file, position, 16)
        length = int.from_bytes(box[:4])
        length = int.from_bytes(box[8:]) if length == 1 else length
        if length < 8:  # open-ended
            break
        position += length
        end = position if box[4:8] in (b"mdat", b"moov", b"moof") else end
    return end


def _end_of_segment(head: bytes) -> int:
    """Return where Matroska's segment ends, or 0 if a live recorder left that open."""
    _, found, rest = head.partition(b"\x18\x53\x80\x67")
    if not rest or not rest[0]:
        return 0
    digits = 9 - rest[0].bit_length()
    unknown = (1 << 7 * digits) - 1
    length = int.from_bytes(rest[:digits]) & unknown
    return 0 if length == unknown else head.index(found) + len(found) + digits + length


def _end_of_chunks(file: BinaryIO) -> int:
    end = 0
    while (chunk := _read(file, end + end % 2, 8))[:4] == b"RIFF" and chunk[4:] != b"\xff" * 4:
        end += end % 2 + 8 + int.from_bytes(chunk[4:], "little")
    return end


def _end_of_asf(head: bytes) -> int:
    """Return the size in a WMV's file properties, or 0 for a broadcast, which knows none."""
    _, _, properties = head.partition(_ASF_FILE_PROPERTIES)
    if len(properties) <= 72 or properties[72] & 1:
        return 0
    return int.from_bytes(properties[24:32], "little")


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
