"""What a data file or a questionnaire says about a column, apart from its cells."""

from dataclasses import dataclass, field
from pathlib import Path

from pwyw_stats.survey.files.sheet import Sheet
from pwyw_stats.survey.files.value_labels import bare_label


@dataclass(frozen=True)
class SourceQuestion:
    """The wording and the allowed answers of a column, as far as they are known.

    `export_labels` are the words that Qualtrics exports in place of the `choices`. `missing` holds the codes
    that the file itself declares missing. `is_box` marks the column of one choice of a multi-select question.
    """

    label: str = ""
    text: str = ""
    choices: dict[int, str] = field(default_factory=dict)
    export_labels: dict[int, str] = field(default_factory=dict)
    missing: tuple[float, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    is_multi: bool = False
    is_box: bool = False
    is_typed: bool = False
    is_metadata: bool = False
    is_trash: bool = False


def questions_in_file(sheet: Sheet, path: Path) -> dict[str, SourceQuestion]:
    """Describe each column by the file's own variable labels, value labels and missing codes."""
    missing_ranges = _missing_ranges(sheet, path)
    questions = {}
    for header in sheet.headers:
        ranges = missing_ranges.get(header, [])
        labels = {
            int(code): " ".join(bare_label(code, label).split())
            for code, label in sheet.value_labels.get(header, {}).items()
            if not isinstance(code, str) and float(code).is_integer()
        }
        codes = {*labels, *(low for low, high in ranges if low == high)}
        missing = sorted(code for code in codes if any(low <= code <= high for low, high in ranges))
        questions[header] = SourceQuestion(
            label=" ".join(sheet.variable_labels.get(header, "").split()),
            choices={code: label for code, label in labels.items() if code not in missing},
            missing=tuple(missing),
        )
    return questions


def _missing_ranges(sheet: Sheet, path: Path) -> dict[str, list[tuple[float, float]]]:
    """Return the ranges of numbers that an SPSS file declares missing, by column."""
    if path.suffix.lower() not in (".sav", ".zsav"):
        return {}
    import pyreadstat

    # Latin-1 decodes any bytes. It may garble the names, so the columns are matched by position.
    metadata = pyreadstat.read_sav(str(path), metadataonly=True, user_missing=True, encoding="ISO-8859-1")[1]
    ranges = {}
    for header, name in zip(sheet.headers, metadata.column_names, strict=False):
        declared = metadata.missing_ranges.get(name, [])
        ranges[header] = [(ends["lo"], ends["hi"]) for ends in declared if not isinstance(ends["lo"], str)]
    return ranges
