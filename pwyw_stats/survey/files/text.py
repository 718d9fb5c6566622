"""The text of a file, which is read a block at a time so that it is never held whole."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from pwyw_stats.threads import in_threads

BLOCK_BYTES = 2**20
# How far to look for the end of a line at which to cut.
_LINE_BYTES = 2**16


@dataclass(frozen=True)
class Text:
    """The bytes of an open file from `start` to `stop`. The `cuts` are places at which a row begins."""

    file: pa.NativeFile
    start: int
    stop: int
    cuts: tuple[int, ...] = ()
    has_quotes: bool = True

    @classmethod
    def of(cls, file: pa.NativeFile) -> Self:
        """Cut a file at the end of a line in each block, unless a quotation mark is open there."""
        whole = cls(file, 0, file.size())
        ends = []
        for start in range(BLOCK_BYTES, len(whole), BLOCK_BYTES):
            if length := bytes(whole[start:][:_LINE_BYTES]).find(b"\n") + 1:
                ends.append(start + length)
        blocks = replace(whole, cuts=tuple(dict.fromkeys(ends))).blocks()
        n_quotes = np.cumsum(in_threads(lambda block: block.count(b'"'), blocks))
        cuts = tuple(block.stop for block, count in zip(blocks, n_quotes, strict=True) if count % 2 == 0)
        return replace(whole, cuts=cuts, has_quotes=bool(n_quotes[-1]))

    @classmethod
    def in_memory(cls, text: str) -> Self:
        """Copy text to Arrow's memory. Arrow's threads abort the process if they hold Python's at exit."""
        return cls.of(pa.BufferReader(pa.scalar(text.encode(), pa.large_binary()).as_buffer()))

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> Self:
        places = range(self.start, self.stop)[part]
        return replace(self, start=places.start, stop=places.stop)

    def __bytes__(self) -> bytes:
        return bytes(self.stream().read(len(self)))

    def __str__(self) -> str:
        return bytes(self).decode()

    def uncut(self) -> Self:
        return replace(self, cuts=())

    def stream(self) -> pa.NativeFile:
        return self.file.get_stream(self.start, len(self))

    def count(self, byte: bytes) -> int:
        content = self.stream().read_buffer(len(self))
        return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(byte)))

    def as_one_cell(self) -> pa.Array:
        """Read the text as an array of one cell, so that Arrow can search it."""
        content = self.stream().read_buffer(len(self))
        offsets = pa.array([0, len(content)], pa.int64()).buffers()[1]
        return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])

    def blocks(self, step: int = 1) -> list[Self]:
        """Split the text into blocks of whole rows, at one in every `step` of its cuts."""
        cuts = [cut for cut in self.cuts if self.start < cut < self.stop]
        places = [self.start, *cuts[step - 1 :: step], self.stop]
        return [replace(self, start=start, stop=stop) for start, stop in pairwise(places)]
