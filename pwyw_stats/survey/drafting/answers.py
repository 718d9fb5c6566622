"""A column's kind, choices, range and codes for no answer, judged from its cells and its question."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import ReadError
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import counted, listing
from pwyw_stats.models.formulas.precision import LARGEST_EXACT
from pwyw_stats.models.samples.codes import codes_in
from pwyw_stats.models.samples.participation import NO_WORDS, YES_WORDS
from pwyw_stats.numerals import EMPTY_WORDS, numeral
from pwyw_stats.survey.answers import PLAIN_NUMBER, as_text, has_word, read_ticks
from pwyw_stats.survey.drafting.privacy import is_personal
from pwyw_stats.survey.drafting.questions import SourceQuestion
from pwyw_stats.survey.files.sheet import Sheet
from pwyw_stats.survey.files.value_labels import non_answers_in, says_no_answer
from pwyw_stats.survey.study.items import Item, answer_key

_MOST_CATEGORIES = 20
_LONGEST_CATEGORY = 80
_LONGEST_SCALE = 10
_NINES = re.compile(r"9{2,}|-9+")
_DOUBTFUL = re.compile(r"not sure|unsure|no opinion|can ?n?.?t say|do ?n.?t know", re.IGNORECASE)
# Qualtrics can export this code for a question that was seen but not answered.
_UNANSWERED = -99


@dataclass
class DraftItem:
    """The keys of an item, and the columns that it reads.

    `guesses` are shown on the screen and in the file, and `remarks` only in the file. `n_rows` counts the
    rows that a guess concerns. `values` are the answers as numbers, if the example model may use them.
    """

    headers: list[str]
    keys: dict[str, Any] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    n_rows: dict[str, int] = field(default_factory=dict)
    values: Floats | None = None

    def rows_of(self, guess: str) -> str:
        """Return a remark such as " (3 rows)", or nothing if the guess concerns the whole column."""
        return f" ({counted(self.n_rows[guess], 'row')})" if guess in self.n_rows else ""

    def add_missing(self, codes: Iterable[float | str]) -> None:
        for code in codes:
            self.keys["missing"] = list(dict.fromkeys([*self.keys.get("missing", []), code]))


class ColumnDrafter:
    """Drafts the item of one column. `exports_labels` says that the file holds its choices as words."""

    def __init__(self, sheet: Sheet, header: str, question: SourceQuestion, exports_labels: bool) -> None:
        self._sheet = sheet
        self._question = question
        self._exports_labels = exports_labels
        self._cells = sheet.cells[header]
        # Each row is kept as the index of its text among the distinct texts.
        self._indices, distinct = pd.factorize(as_text(self._cells))
        self._texts = distinct.to_numpy(dtype=object)
        self._counts = dict(zip(self._texts, np.bincount(self._indices).tolist(), strict=True))
        # A column may hold a million distinct numbers, none of which is a blank, a refusal or an address.
        phrases = list(filterfalse(PLAIN_NUMBER.fullmatch, self._counts))
        blanks = {word for word in phrases if answer_key(word) in EMPTY_WORDS}
        self._words = list(filterfalse(blanks.__contains__, self._counts))
        self._refusals = [word for word in phrases if word not in blanks and says_no_answer(word)]
        self._item = DraftItem([header])
        self.is_personal = is_personal(header, question.label, phrases)

    def draft(self) -> DraftItem:
        item = self._item
        question = self._question
        if question.missing:
            item.add_missing(question.missing)
            item.remarks.append(f"The data file declares {_shown(question.missing)} missing.")
        if question.choices and self._draft_declared_choices():
            return item
        if question.export_labels:
            item.guesses.append("Its cells do not match the choices in the .qsf file, which were not used.")
        if not self._words:
            item.remarks.append("The column is empty.")
            item.keys["kind"] = "text" if question.minimum is None else "number"
            item.keys |= {
                "min": question.minimum,
                "max": None if question.minimum is None else question.maximum,
            }
        elif question.is_multi or not (self._draft_numbers() or self._draft_categories()):
            item.keys["kind"] = "text"
        return item

    def _numbers(self, cells: "pd.Series[Any]") -> Floats:
        is_date = pd.api.types.is_datetime64_any_dtype(cells) or pd.api.types.is_timedelta64_dtype(cells)
        return np.full(len(cells), np.nan) if is_date else self._sheet.numbers(cells)

    def _draft_declared_choices(self) -> bool:
        """Use the choices that the file or the questionnaire declares, if they cover the cells."""
        question = self._question
        words = {answer_key(word) for word in self._words}
        strays = [_UNANSWERED] if str(_UNANSWERED) in words and _UNANSWERED not in question.choices else []
        words -= set(map(str, strays))
        if question.is_multi:
            for labels in (question.choices, question.export_labels):
                item = Item.model_construct(choices={code: {"": text} for code, text in labels.items()})
                if all(read_ticks(word, item) is not None for word in words):
                    self._guess_missing(strays)
                    self._item.keys |= {"kind": "multi", "choices": distinct_labels(labels)}
                    return True
            return False
        for labels in (question.choices, question.export_labels) if question.export_labels else ():
            are_labels = words <= set(map(answer_key, labels.values()))
            if are_labels and (self._exports_labels or not words <= set(map(str, labels))):
                self._guess_missing(strays)
                self._set_choices(labels, "labels", self._non_answers(labels))
                return True
        return self._draft_codes()

    def _draft_codes(self) -> bool:
        """Use the declared choices for a column of codes. A scale may have labels at its ends only."""
        labels = self._question.choices
        if not all(re.fullmatch(r"-?\d+(\.0+)?", word) for word in self._words):
            return False
        used = {int(float(word)) for word in self._words}
        non_answers = self._non_answers(labels, used)
        answers = sorted(labels.keys() - non_answers)
        if len(answers) < (1 if self._question.export_labels else 2):
            return False
        scale = range(answers[0], answers[-1] + 1) if answers[-1] - answers[0] <= _LONGEST_SCALE else answers
        unlabelled = used - labels.keys()
        strays = sorted(unlabelled.difference(scale))
        if not set(strays) <= set(codes_in(np.array([*answers, *strays] * 3, dtype=float))):
            return False
        if unlabelled.intersection(scale):
            labels = {code: labels.get(code, "") for code in sorted({*labels, *scale})}
        self._guess_missing(strays)
        self._set_choices(labels, "codes", non_answers)
        return True

    def _non_answers(self, labels: Mapping[int, str], used: Iterable[float] = ()) -> list[int]:
        """Return the labelled codes that mean no answer, whether or not anyone chose them."""
        return [int(each.code) for each in non_answers_in(pd.Series([*labels, *used], dtype=float), labels)]

    def _set_choices(self, labels: Mapping[int, str], given_as: str, non_answers: list[int]) -> None:
        item = self._item
        holds_labels = given_as == "labels"
        for code in non_answers:
            written = labels[code] if holds_labels else code
            self._guess_missing(
                [written], "" if holds_labels else labels[code], "move it from missing to choices"
            )
        choices = distinct_labels({code: text for code, text in labels.items() if code not in non_answers})
        item.keys["choices"] = choices
        codes = set(map(str, choices))
        if any(answer_key(text) in codes - {str(code)} for code, text in choices.items()):
            item.keys["given_as"] = given_as
            notes = item.guesses if self._question.export_labels else item.remarks
            notes.append(f"Some labels look like other codes. The cells are read as {given_as} (given_as).")
        for code, text in choices.items():
            if says_no_answer(text) or _DOUBTFUL.search(text):
                item.guesses.append(
                    f'Choice {code} ("{text}") is kept as a real answer. '
                    "If it means no answer, move it from choices to missing."
                )
        code_of = {answer_key(text if holds_labels else code): code for code, text in choices.items()}
        by_text = [code_of.get(answer_key(text), np.nan) for text in self._texts]
        item.values = np.array(by_text, dtype=float)[self._indices]

    def _guess_missing(
        self, codes: Iterable[float | str], label: str = "", remedy: str = "remove it from missing"
    ) -> None:
        """Treat some codes or words as no answer, and say so."""
        for code in codes:
            self._item.add_missing([code])
            about = f'{_shown([code])} ("{label}")' if label else _shown([code])
            self._guess(f"{about} is treated as no answer. If it is a real answer, {remedy}.", code)

    def _guess(self, guess: str, code: float | str) -> None:
        self._item.guesses.append(guess)
        self._item.n_rows[guess] = int(has_word(self._cells, [code]).sum())

    def _draft_numbers(self) -> bool:
        item = self._item
        refusals = self._refusals
        try:
            values = self._numbers(
                self._cells.mask(has_word(self._cells, refusals)) if refusals else self._cells
            )
        except ReadError as ambiguity:
            item.guesses.append(f"It is read as text, because its numbers are ambiguous. {ambiguity}")
            item.keys["kind"] = "text"
            return True
        not_numbers = self._texts[pd.unique(self._indices[~np.isfinite(values)])]
        others = set(not_numbers).intersection(self._words).difference(refusals)
        n_numbers = int(np.isfinite(values).sum())
        if others and n_numbers > sum(self._counts[word] for word in others):
            is_other = np.array([text in others for text in self._texts])
            first_row = self._cells.index[is_other[self._indices]][0]
            item.guesses.append(
                f"It is read as text, because some cells are not numbers (the first is in row {first_row}). "
                'To use it in a model, correct them or list them under missing, and set kind = "number".'
            )
            item.keys["kind"] = "text"
            return True
        if others or not n_numbers or np.nanmax(np.abs(values)) >= LARGEST_EXACT:
            return False
        self._guess_missing(refusals)
        # Removing one code can reveal another, so the rules are applied until they find none.
        while codes := self._missing_among(values):
            for code in codes:
                self._guess_missing([code], self._question.choices.get(int(code), ""))
            values = np.where(np.isin(values, codes), np.nan, values)
        item.values = values
        kept = codes_in(values)
        self._set_range(values[np.isfinite(values)], kept)
        # The check of a study accepts such values if it has missing = [], or a range that ends at them.
        if kept and item.keys.setdefault("missing", []):
            item.keys |= {"min": np.nanmin(values)} if kept[0] < 0 else {}
            item.keys |= {"max": kept[-1]} if kept[-1] > 0 else {}
        return True

    def _missing_among(self, values: Floats) -> list[float]:
        """Return the numbers that their label or their distance from the others marks as no answer."""
        labelled = [each.code for each in non_answers_in(pd.Series(values), self._question.choices)]
        codes = codes_in(values)
        undeclared = [code for code in codes if not self._is_declared_real(code)]
        below_maximum = [code for code in codes[:-1] if code > 0 and self._item.keys.get("missing")]
        return labelled or undeclared or below_maximum

    def _is_declared_real(self, code: float) -> bool:
        question = self._question
        if question.minimum is None or question.maximum is None:
            return code in question.choices
        return question.minimum <= code <= question.maximum

    def _set_range(self, values: Floats, kept_codes: list[float]) -> None:
        item = self._item
        question = self._question
        distinct, counts = np.unique(values, return_counts=True)
        is_whole = bool((distinct % 1 == 0).all())
        item.keys["kind"] = "integer" if is_whole else "number"
        if not len(distinct):
            return
        low = distinct[0]
        high = distinct[-1]
        for code in sorted({*kept_codes, *_doubtful_codes(distinct, counts)}):
            guess = f"{_shown([code])} is kept as a real answer. If it means no answer, add it to missing."
            self._guess(guess, code)
        if question.choices:
            labels = listing(f'{code} as "{label}"' for code, label in question.choices.items())
            item.remarks.append(f"The file labels {labels}.")
        has_range = (question.minimum, question.maximum) != (None, None)
        is_too_low = question.minimum is not None and low < question.minimum
        is_too_high = question.maximum is not None and high > question.maximum
        if is_too_low or is_too_high:
            item.guesses.append("Some answers are outside the range in the .qsf file, which was not used.")
        elif has_range:
            item.keys |= {"min": question.minimum, "max": question.maximum}
            return
        if distinct.tolist() in ([0, 1], [1, 2]):
            del item.keys["kind"]
            item.keys["choices"] = {int(code): question.choices.get(code) or f"{code:g}" for code in distinct}
            item.remarks.append("Write the meaning of each code in choices.")
        elif is_whole and len(distinct) > 2 and max(-low, high) <= _LONGEST_SCALE:
            item.keys |= {"min": low, "max": high}
            item.remarks.append("min and max are those of the data. Widen them if the question allowed more.")
        else:
            # An observed maximum is not a rule of the question, and a twin must not be told it.
            item.keys["min"] = 0 if low >= 0 else None
            if not self.is_personal:
                item.remarks.append(f"The values range from {_shown([low])} to {_shown([high])}.")

    def _draft_categories(self) -> bool:
        """Make choices of a column in which a few words recur."""
        refusals = self._refusals
        spellings = {answer_key(word): word for word in self._words[::-1] if word not in refusals}
        if spellings and spellings.keys() <= YES_WORDS | NO_WORDS:
            self._guess_missing(refusals)
            yes = min(filter(YES_WORDS.__contains__, spellings.keys() - {"1"}), default="")
            no = min(filter(NO_WORDS.__contains__, spellings.keys() - {"0"}), default="")
            self._item.keys["choices"] = {0: spellings.get(no, "No"), 1: spellings.get(yes, "Yes")}
            answers = [has_word(self._cells, words) for words in (NO_WORDS, YES_WORDS)]
            self._item.values = np.select(answers, [0, 1], np.nan)
            return True
        n_answers = sum(self._counts[word] for word in self._words)
        is_few = 1 < len(spellings) <= min(_MOST_CATEGORIES, n_answers / 2)
        if not is_few or self.is_personal or self._question.is_typed:
            return False
        if any(len(word) > _LONGEST_CATEGORY or re.match(r"\d{4}-\d\d-\d\d", word) for word in spellings):
            return False
        self._guess_missing([*refusals, *filter(spellings.pop, {str(_UNANSWERED)} & spellings.keys())])
        self._set_choices(dict(enumerate(sorted(spellings.values(), key=answer_key), start=1)), "labels", [])
        if any(map(numeral, spellings)):
            self._item.keys["given_as"] = "labels"
        if len(spellings) > 2:
            self._item.guesses.append(
                "Its words were numbered in alphabetical order. "
                "Renumber the choices if they form a scale, or use C() in a formula for dummies."
            )
        return True


def distinct_labels(labels: Mapping[int, str]) -> dict[int, str]:
    """Give a blank label its code, and add the code to a label that several choices share."""
    filled = {code: label or str(code) for code, label in labels.items()}
    counts = Counter(map(answer_key, filled.values()))
    return {
        code: text if counts[answer_key(text)] == 1 else f"{text} ({code})" for code, text in filled.items()
    }


def _doubtful_codes(distinct: Floats, counts: Any) -> list[float]:
    """Return the nines that are too near the other values to be taken as codes, but that form a pile."""
    is_pile = counts >= max(3, 3 * np.median(counts))
    is_pile[-1] |= len(distinct) > 1 and distinct[-1] > 2 * distinct[-2]
    is_pile[0] |= len(distinct) > 1 and distinct[0] < 0 <= distinct[1]
    return [code for code in distinct[is_pile] if _NINES.fullmatch(f"{code:.12g}")]


def _shown(codes: Iterable[float | str]) -> str:
    return listing(f'"{code}"' if isinstance(code, str) else f"{code:.12g}" for code in codes)
