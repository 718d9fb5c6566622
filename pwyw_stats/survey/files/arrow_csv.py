"""Arrow's CSV parser, and a check for the files that do not suit it."""

from collections.abc import Collection, Sequence

import pyarrow as pa
from pyarrow import csv

from pwyw_stats.survey.files.arrow_numbers import plain_numbers
from pwyw_stats.survey.files.body import Columns
from pwyw_stats.survey.files.numbers import begins_with_text
from pwyw_stats.survey.files.text import Text
from pwyw_stats.threads import in_threads


def suits_arrow(text: Text, width: int) -> bool:
    """Return False if Arrow would fill memory with the cells of empty lines."""
    if width <= 20:
        return True
    lines = sum(max(block.count(b"\n"), block.count(b"\r")) for block in text.blocks())
    return lines * width <= 4 * len(text)


def parsed_columns(
    text: Text, delimiter: str, width: int, indices: Sequence[int], convertible: Collection[int] = ()
) -> Columns:
    """Parse the columns at `indices`, and raise ArrowInvalid for a row of another `width`.

    Cells stay text, because a parsed 5.000 or 007 no longer shows what was typed. But in a file of several
    blocks, the `convertible` columns become numbers if they are plain, so their text is never held whole.
    """
    # Each block makes an array for each column, so a wide file needs larger blocks.
    blocks = text.blocks(step=1 + width // 4)
    numeric = []
    if convertible and len(blocks) > 1:
        first = _text_columns(text.blocks()[0], delimiter, width, indices)
        numeric = [index for index in convertible if not begins_with_text(first[index])]

    def parse(block: Text) -> Columns:
        columns = _text_columns(block, delimiter, width, indices)
        for index in numeric:
            if (numbers := plain_numbers(columns[index], None)) is not None:
                columns[index] = pa.chunked_array([pa.array(numbers, from_pandas=True)])
        return columns

    parts = in_threads(parse, blocks)
    mixed = [index for index in indices if len({part[index].type for part in parts}) > 1]
    columns = parsed_columns(text, delimiter, width, mixed) if mixed else {}
    for index in set(indices).difference(mixed):
        chunks = [chunk for part in parts for chunk in part[index].chunks]
        columns[index] = pa.chunked_array(chunks, parts[0][index].type)
    return {index: columns[index] for index in indices}


def _text_columns(block: Text, delimiter: str, width: int, indices: Sequence[int]) -> Columns:
    names = list(map(str, indices))
    table = csv.read_csv(
        block.stream(),
        csv.ReadOptions(
            column_names=list(map(str, range(width))),
            block_size=min(len(block) + 1, 2**30),
            use_threads=False,
        ),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return dict(zip(indices, table.columns, strict=True))
