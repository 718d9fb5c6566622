"""Whether a file's 5,500 is five and a half or five thousand five hundred."""

from collections.abc import Iterable

import pandas as pd

from pwyw_stats.errors import ReadError
from pwyw_stats.survey.files.numbers import GROUP_SPACE, Decimal, Texts, currency_sign

_ADVICE = 'State the decimal mark: decimal="," or decimal="." (--decimal for a command).'
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"
# Read as thousands, a cell this many times larger than all the rest of its column is in doubt.
_OUTLYING = 20


def decimal_mark(cells: pd.DataFrame, delimiter: str, file_name: str) -> Decimal:
    """The mark that a file's own numbers prove, or a refusal where it matters and none does."""
    evidence = _Evidence(cells)
    point = evidence.proof(".", ",")
    comma = None if delimiter == "," else evidence.proof(",", ".")
    if point and comma and (either := evidence.first(_EITHER)):
        raise ReadError(f"{file_name} has both {point} and {comma}, so {either} is ambiguous. {_ADVICE}")
    if comma and not point:
        return ","

    doubt = evidence.dots_for_thousands(is_point_proved=bool(point))
    # The won has no fractions, so a won sign settles it.
    has_won = evidence.has_won()
    if not has_won:
        doubt = doubt or evidence.outlying_comma()
    if not (point or has_won or delimiter == ","):
        # Round hundreds pass for thousands, except with semicolons, which go with decimal commas.
        doubt = doubt or evidence.first(_EITHER if delimiter == ";" else r"[1-9]\d{0,2},\d(\d[1-9]|[1-9]0)")
    if doubt:
        raise ReadError(f"{file_name}: {doubt} could have a decimal mark or a thousands separator. {_ADVICE}")
    return "," if delimiter == ";" and not (point or has_won) and evidence.first(r"\d,\d") else "."


class _Evidence:
    """The cells with a mark between digits. A method that finds one gives its text and place."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._cells = cells
        self._marked: dict[str, Texts] = {}
        for name in cells.columns:
            text = cells[name][cells[name].str.contains(r"\d[.,]\d")]
            if len(text):
                signs = f"(?i){currency_sign(None)}|[{GROUP_SPACE}]"
                self._marked[name] = text.str.replace(signs, "", regex=True)

    def first(self, pattern: str, names: Iterable[str] | None = None) -> str | None:
        for name in self._marked if names is None else names:
            found = self._marked[name].str.fullmatch(f"[-+−]?({pattern})")
            if found.any():
                row = found[found].index[0]
                return f"{self._cells[name][row]!r} (row {row}, column {name})"
        return None

    def proof(self, mark: str, group: str) -> str | None:
        # "1,3" may as well be two boxes ticked, so one digit each side of a comma proves nothing.
        short = r"\d+[.]\d{1,2}" if mark == "." else r"\d{2,},\d{1,2}|\d,\d\d|0,\d"
        return self.first(
            rf"{short}|\d+[{mark}]\d{{4,}}([eE][-+]?\d+)?|(0|\d{{4,}})[{mark}]\d{{3}}"
            rf"|\d{{1,3}}([{group}]\d{{3}})+[{mark}]\d+|\d{{1,3}}([{group}]\d{{3}}){{2,}}"
        )

    def has_won(self) -> bool:
        amount = r"[₩￦]\s*\d+,\d{3}|\d,\d{3}\s*원"
        return any(self._cells[name].str.contains(amount).any() for name in self._marked)

    def dots_for_thousands(self, is_point_proved: bool) -> str | None:
        """No program writes 5.800 beside a bare 700 or a currency sign unless the dot marks thousands."""
        # A program that prints three decimals leaves some that are not round.
        has_fractions = is_point_proved or self.first(r"\d+\.\d\d[1-9]")
        for name, text in self._marked.items():
            if text.str.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+").all():
                column = self._cells[name]
                has_sign = text.ne(column[text.index]).any()
                is_suspect = has_sign or not has_fractions or column.str.fullmatch(r"[1-9]\d{0,2}").any()
                if is_suspect and (found := self.first(r"\d+\.\d\d0", [name])):
                    return found
        return None

    def outlying_comma(self) -> str | None:
        """A stray 5,500 in a column of numbers like 4 and 7.5."""
        for name, text in self._marked.items():
            grouped = text[text.str.fullmatch(r"[1-9]\d{0,2},\d{3}")]
            if len(grouped):
                plain = pd.to_numeric(self._cells[name], errors="coerce").astype(float).abs()
                smallest = grouped.str.replace(",", "").astype(float).min()
                if (plain > 0).sum() > 2 * len(grouped) and smallest > _OUTLYING * plain.max():
                    return self.first(r"\d+,\d{3}", [name])
        return None
