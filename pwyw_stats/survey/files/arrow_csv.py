"""Arrow's CSV parser, and a check for the files that do not suit it."""

from collections.abc import Sequence

import pyarrow as pa
from pyarrow import csv

from pwyw_stats.survey.files.body import Columns
from pwyw_stats.survey.files.text import Text
from pwyw_stats.threads import in_threads

_MOST_BLOCK_BYTES = 2**26


def suits_arrow(text: Text, width: int) -> bool:
    """Return False if Arrow would fill memory with the cells of empty lines."""
    if width <= 20:
        return True
    lines = sum(max(block.count(b"\n"), block.count(b"\r")) for block in text.blocks())
    return lines * width <= 4 * len(text)


def text_columns(text: Text, delimiter: str, width: int, indices: Sequence[int]) -> Columns:
    """Parse the columns at `indices`, and raise ArrowInvalid for a row of another `width`.

    Cells stay text, because a parsed 5.000 or 007 no longer shows what was typed.
    """
    names = list(map(str, range(width)))
    wanted = list(map(str, indices))
    parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False)
    as_text = csv.ConvertOptions(
        include_columns=wanted,
        column_types=dict.fromkeys(wanted, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )

    def parse(block: Text) -> pa.Table:
        size = min(len(block) + 1, _MOST_BLOCK_BYTES)
        reading = csv.ReadOptions(column_names=names, block_size=size, use_threads=False)
        return csv.read_csv(block.stream(), reading, parsing, as_text)

    # Each block makes an array for each column, so a wide file needs larger blocks.
    table = pa.concat_tables(in_threads(parse, text.blocks(step=1 + width // 4)))
    return dict(zip(indices, table.columns, strict=True))
