"""What the value labels of an SPSS or Stata file say about its codes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import pandas as pd

from pwyw_stats.errors import OptionError, ReadError
from pwyw_stats.survey.files.numbers import integers_if_whole
from pwyw_stats.survey.files.sheet import Sheet
from pwyw_stats.wording import listing, require_choice, suggestion

NonAnswerRule: TypeAlias = Literal["missing", "keep"] | Sequence[str]

_PHRASE = (
    r"refus(e|ed|al)|declined?( to (answer|state))?|(don.?t|do not) know|dk"
    r"|no (answer|response)|non.?response"
    r"|prefer not to (say|answer)|not (answered|applicable|asked|stated|ascertained)|missing|skipped"
    r"|inapplicable|n/a|무응답|모름|(잘 )?모르겠(다|음)|(응답 ?)?거[부절]|비해당|해당 ?없음|결측"
)
_NO_ANSWER = re.compile(rf"({_PHRASE})( ?(/|,|or) ?({_PHRASE}))*")
_CUSTOMARY_CODE = re.compile(r"-\d+|9+[5-9]|7{3,}|8{3,}")
# A top code or a catch-all is an answer, whatever its number.
_ANSWER = re.compile(r"\d|\+|\b(more|over|older|above|other|none)\b|이상|기타")
_MOST_LISTED = 40


class NonAnswer(NamedTuple):
    """A code such as 999 that a file labels "Refused", but does not declare missing."""

    column: str
    code: float
    label: str


def bare_label(code: object, label: str) -> str:
    """Without its own code, which people put in front of a label or in brackets after it."""
    number = re.escape(str(code).removesuffix(".0"))
    return re.sub(rf"^\s*[(\[]?{number}[\s.:=)\]-]+(?=[^\d\s])|\s*\({number}\)\s*$", "", label)


def non_answers_in(cells: "pd.Series[Any]", labels: Mapping[Any, str]) -> Iterator[NonAnswer]:
    """The codes in use whose label says so, or that stand apart from the rest as 999 or -9 would."""
    if not labels or not pd.api.types.is_numeric_dtype(cells):
        return
    used = set(cells.dropna().unique().tolist())
    codes = used | {code for code in labels if not isinstance(code, str)}
    # In a two-way choice, "Refused" is one of the two answers.
    if not used or (len(codes) <= 2 and codes <= {0, 1, 2}):
        return
    customary = {code for code in codes & labels.keys() if _CUSTOMARY_CODE.fullmatch(f"{code:.12g}")}
    rest = (codes - customary) or {0}
    lowest, highest = min(rest), max(rest)
    is_bipolar = min(codes) == -max(codes)
    for code in sorted(used & labels.keys()):
        words = bare_label(code, labels[code]).strip().casefold()
        stands_apart = (code < 0 <= lowest and not is_bipolar) or code > highest + 1
        if _NO_ANSWER.fullmatch(words) or (code in customary and stands_apart and not _ANSWER.search(words)):
            yield NonAnswer(str(cells.name), float(code), labels[code])


def coded_frame(sheet: Sheet, rule: NonAnswerRule | None) -> pd.DataFrame:
    """The cells of a labelled file, once `rule` has settled its non-answers."""
    frame = sheet.cells.copy(deep=False)
    labelled = {name: labels for name, labels in sheet.value_labels.items() if labels and name in frame}
    found = [code for name, labels in labelled.items() for code in non_answers_in(frame[name], labels)]
    if found and rule is None:
        shown = listing((f"{name} = {code:.12g} ({label})" for name, code, label in found), _MOST_LISTED)
        raise ReadError(
            f"{sheet.name} has codes that look like no answer, but are not declared missing: {shown}. "
            'Pass non_answers="missing" to blank them all, or "keep" to take them as answers '
            "(--non-answers for a command). In Python, a list of columns blanks them in those only."
        )
    blanked = _columns_to_blank(rule or "keep", frame)
    for name, code, _ in found:
        if name in blanked:
            frame[name] = frame[name].mask(frame[name] == code)
    for name in labelled:
        # As from a CSV file, so that statsmodels names the levels of C(name) as we do.
        if frame[name].dtype == float:
            frame[name] = integers_if_whole(frame[name].to_numpy())
    return frame


def _columns_to_blank(rule: NonAnswerRule, frame: pd.DataFrame) -> set[str]:
    if not isinstance(rule, list | tuple):
        require_choice("non_answers", rule, ["missing", "keep"])
        return set(frame.columns) if rule == "missing" else set()
    for name in rule:
        if name not in frame.columns:
            raise OptionError(f"non_answers names no column: {name!r}.{suggestion(str(name), frame.columns)}")
    return set(rule)
