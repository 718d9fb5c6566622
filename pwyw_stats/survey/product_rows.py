"""A file of answers about many products, as a row for each person and product."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pwyw_stats.errors import DataError, ReadError
from pwyw_stats.messages import listing
from pwyw_stats.survey.answers import as_text, has_word
from pwyw_stats.survey.coding import Coded, cell_problems, code_sheet
from pwyw_stats.survey.files.sheet import TEXT, Sheet, arrow_text, header_key, matching_headers
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.product_table import product_key
from pwyw_stats.survey.study.products import Products

ANSWER_ID = "person and product"


def lengthened(study: Study, sheet: Sheet) -> Sheet:
    """Turn a wide sheet, with columns such as buys_1 and price_1, into a row for each person and product.

    The ending of a column is a product's id. If the sheet also has product_1, product_2 and so on, it is a
    round, and those columns say which product was shown in it. A row whose cells for the product are all
    blank is left out. Personas without any such column are given every product.
    """
    products = study.products
    cells = sheet.cells
    if not products or matching_headers(products.id, sheet.headers):
        return sheet
    repeated = _repeated_columns(study, products, sheet.headers)
    rounds = list(repeated.get(products.id) or map(product_key, products.ids))
    _require_complete(study, products, sheet, repeated, rounds)

    wide_headers = {header for by_round in repeated.values() for header in by_round.values()}
    shared = cells[[header for header in sheet.headers if header not in wide_headers]]
    parts = []
    for key in rounds:
        of_product = {name: cells[by_round[key]] for name, by_round in repeated.items() if key in by_round}
        parts.append(pd.DataFrame({products.id: key} | of_product, cells.index))
    long = pd.concat(parts, keys=rounds)
    is_blank = [(as_text(long[name]) == "") | has_word(long[name], study.data.missing) for name in repeated]
    long = long[~np.all(is_blank, axis=0)] if repeated else long
    long = long.iloc[np.argsort(long.index.get_level_values(1), kind="stable")]
    rows = pd.RangeIndex(1, len(long) + 1, name="row")
    round_of_row, file_rows = (pd.Series(long.index.get_level_values(level), rows) for level in (0, 1))
    long = pd.concat([shared.loc[file_rows].set_axis(rows), long.set_axis(rows)], axis=1)
    first_headers = {name: next(iter(by_round.values())) for name, by_round in repeated.items()}
    return replace(
        with_cells(sheet, long),
        value_labels={
            name: labels
            for name in long.columns
            if (labels := sheet.value_labels.get(first_headers.get(name, name)))
        },
        marks=lambda header: sheet.marks(first_headers.get(header, header)),
        cell_rows=dict.fromkeys(long.columns, file_rows),
        cell_headers={name: round_of_row.map(by_round).fillna(name) for name, by_round in repeated.items()},
    )


def with_cells(sheet: Sheet, cells: pd.DataFrame) -> Sheet:
    """Return the sheet with reshaped cells, which are stored as text if its own were."""
    table: Any = cells
    if not isinstance(sheet.columns, pd.DataFrame):
        table = {header: arrow_text(cells[header]).cast(pa.string()) for header in cells}
    return replace(sheet, columns=table, rows=cells.index)


def code_with_products(study: Study, sheet: Sheet) -> Coded:
    """Read the study's items from a long sheet. Those that describe a product come from their table."""
    products = study.products
    if not products:
        return code_sheet(study, sheet, study.items)
    described = [name for name in products.columns if name != products.id]
    answers, headers, problems = code_sheet(
        study, sheet, (name for name in study.items if name not in described)
    )
    ids = as_table_spells(products, answers[products.id])
    is_known = ids.isin(products.ids)
    is_repeated = is_known & pd.concat([answers[study.data.id], ids], axis=1).duplicated(keep=False)
    allowed = f"a product of the table: {listing(products.ids, 5)}"
    problems += cell_problems(sheet, headers[products.id], ids.index[~is_known], allowed)
    allowed = f"one row for each person and {products.id}"
    problems += cell_problems(sheet, headers[str(study.data.id)], ids.index[is_repeated], allowed)
    table = pd.DataFrame(products.rows).set_index(products.id)
    table = table.astype({name: float for name in described if study.items[name].is_numeric})
    answers = answers.assign(**{products.id: ids}).join(table, on=products.id)
    return Coded(answers, headers | {name: [] for name in described}, problems)


def as_table_spells(products: Products, ids: "pd.Series[Any]") -> "pd.Series[Any]":
    """Give each product's id the spelling that it has in the table. An unknown id stays as it is."""
    spellings = {product_key(product): product for product in products.ids}
    return ids.map({text: spellings.get(product_key(text), text) for text in ids.dropna().unique()}).astype(
        object
    )


def answer_ids(people: "pd.Series[Any]", products: "pd.Series[Any]") -> "pd.Series[Any]":
    """Name each row by its person and its product, such as "7 (product 12)"."""
    return (people.astype(TEXT) + " (product " + products.astype(TEXT) + ")").rename(ANSWER_ID)


def _repeated_columns(study: Study, products: Products, headers: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map the header of each item that is repeated for the products to its columns, by product or round."""
    items = {
        study.header(name): name
        for name in study.items
        if name == products.id or name not in products.columns
    }
    single = {header: matching_headers(header, headers) for header in [*items, str(study.data.id)]}
    taken = {header for columns in single.values() for header in columns}
    free = [header for header in headers if header not in taken]
    rounds = {key: header for key, header in _endings(products.id, free).items() if key.isdigit()}
    keys = set(rounds or map(product_key, products.ids))
    repeated = {products.id: rounds} if rounds else {}
    for header, name in items.items():
        # The columns of a persona's multi-select item are its boxes.
        has_boxes = study.items[name].kind == "multi" and name not in study.questions
        if single[header] or has_boxes or name == products.id:
            continue
        endings = _endings(header, free)
        if unknown := [column for key, column in endings.items() if key.isdigit() and key not in keys]:
            known = listing(products.ids, 5)
            raise DataError(f"The column {listing(unknown, 3)} belongs to no product. The ids are {known}.")
        if columns := {key: column for key, column in endings.items() if key in keys}:
            repeated[header] = columns
    return repeated


def _endings(stem: str, headers: Iterable[str]) -> dict[str, str]:
    """Map the part of each header that is added to a stem, as in buys_7, buys7 or 7_buys, to that header."""
    key = re.escape(header_key(stem))
    pattern = re.compile(rf"{key}_(.+)|{key}(?<!\d)(\d+)|(.+)_{key}")
    endings: dict[str, str] = {}
    for header in headers:
        if match := pattern.fullmatch(header_key(header)):
            earlier = endings.setdefault(product_key(match[1] or match[2] or match[3]), header)
            if earlier != header:
                raise DataError(f"Both {earlier} and {header} could hold {stem} for one product. Rename one.")
    return endings


def _require_complete(
    study: Study, products: Products, sheet: Sheet, repeated: dict[str, dict[str, str]], rounds: list[str]
) -> None:
    """Require that no question is asked once for all products, and that no product lacks a question."""
    for by_round in repeated.values():
        for header in sheet.faults.keys() & by_round.values():
            raise ReadError(sheet.faults[header])
    asked = [study.header(name) for name in study.questions]
    for header in asked:
        for column in matching_headers(header, sheet.headers):
            if (as_text(sheet.cells[column]) != "").any():
                raise DataError(
                    f"{sheet.name} does not say which product each answer in {column} is about. It needs a "
                    f"column {products.id}, or a column for each product, such as {header}_{products.ids[0]}."
                )
    in_use = [key for key in rounds if any(key in by_round for by_round in repeated.values())]
    for header in filter(repeated.__contains__, [*asked, *map(study.header, sorted(study.bid_items))]):
        if lacking := [f"{header}_{key}" for key in in_use if key not in repeated[header]]:
            raise DataError(f"{sheet.name} has no column {listing(lacking, 3)}.")
