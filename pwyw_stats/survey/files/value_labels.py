"""What the value labels of an SPSS or Stata file say about its codes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pwyw_stats.models.samples.non_answers import NonAnswer

_NO_ANSWER = re.compile(
    r"refus(ed|al)\b|(don.?t|do not) know|no (answer|response)|prefer not|non.?response"
    r"|not (answered|applicable|asked|stated|ascertained)|^(missing|skipped|inapplicable|n/a|dk/\w+)$"
    r"|무응답|모름|모르겠|응답 ?거[부절]|비해당|해당 ?없음|결측"
)
_CUSTOMARY_CODE = re.compile(r"-\d+|9+[5-9]|7{3,}|8{3,}")


def bare_label(code: object, label: str) -> str:
    """Without its own code, which people put in front of a label or in brackets after it."""
    number = re.escape(str(code).removesuffix(".0"))
    return re.sub(rf"^\s*[(\[]?{number}[\s.:=)\]-]+(?=[^\d\s])|\s*\({number}\)\s*$", "", label)


def non_answers_in(cells: "pd.Series[Any]", labels: Mapping[Any, str]) -> Iterator[NonAnswer]:
    """The codes in use whose label says so, or that stand apart from a quantity as 999 or -9 would."""
    if not labels or not pd.api.types.is_numeric_dtype(cells):
        return
    values = pd.Series(cells.dropna().unique())
    is_labelled = values.isin(list(labels))
    amounts = values[~is_labelled]
    for code in sorted(values[is_labelled]):
        label = labels[code]
        stands_apart = code < 0 <= amounts.min() or code > amounts.max() >= 0
        is_top_code = re.search(r"\d", re.sub(r"^\W*\d+\s*[.:=)\]-]", "", label))  # As in "99 or more".
        is_customary = _CUSTOMARY_CODE.fullmatch(f"{code:.12g}") and stands_apart and not is_top_code
        if is_customary or _NO_ANSWER.search(bare_label(code, label).strip().casefold()):
            yield NonAnswer(str(cells.name), float(code), label)
