"""Pairing a Qualtrics survey file with its export."""

from contextlib import suppress
from pathlib import Path

from pwyw_stats.errors import OptionError, PwywError, ReadError
from pwyw_stats.messages import listing
from pwyw_stats.survey.drafting.qualtrics import Questionnaire, read_questionnaire
from pwyw_stats.survey.files.reading import SUFFIXES, open_sheet
from pwyw_stats.survey.files.sheet import ReadOptions, Sheet

QSF = ".qsf"


def column_labels(sheet: Sheet) -> dict[str, str]:
    """Return the wording that the file has for each usable column, or a blank."""
    headers = (header for header in sheet.headers if header not in sheet.faults)
    return {header: sheet.variable_labels.get(header, "") for header in headers}


def export_beside(questionnaire: Questionnaire, options: ReadOptions) -> Path:
    """Find the one data file in a questionnaire's folder that has its questions."""
    exports = []
    for path in _beside(questionnaire.path, SUFFIXES):
        with suppress(PwywError):
            if _belong_together(questionnaire, path, open_sheet(path, options)):
                exports.append(path)
    exports = [path for path in exports if path.stem == questionnaire.path.stem] or exports
    if len(exports) == 1:
        return exports[0]
    name = questionnaire.path.name
    if exports:
        problem = f"Several files have the questions of {name}: {listing(path.name for path in exports)}."
    else:
        problem = f"{name} holds only the questions, and no export of the answers was found in its folder."
    raise ReadError(f"{problem} Name the export with --data (in Python, pass the export and qsf=).")


def questionnaire_beside(path: Path, sheet: Sheet) -> Questionnaire | None:
    """Find the one .qsf file in a data file's folder that has its columns, if there is any."""
    fitting = []
    for qsf in _beside(path, (QSF,)):
        with suppress(ReadError):
            questionnaire = read_questionnaire(qsf)
            if _belong_together(questionnaire, path, sheet):
                fitting.append(questionnaire)
    fitting = [each for each in fitting if each.path.stem == path.stem] or fitting
    if len(fitting) > 1:
        names = listing(each.path.name for each in fitting)
        raise OptionError(
            f"Several .qsf files fit {path.name}: {names}. Name one with --qsf (qsf= in Python)."
        )
    return next(iter(fitting), None)


def _belong_together(questionnaire: Questionnaire, path: Path, sheet: Sheet) -> bool:
    labels = column_labels(sheet)
    if path.stem == questionnaire.path.stem:
        return bool(questionnaire.match(labels))
    return questionnaire.fits(labels)


def _beside(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(other for other in path.parent.iterdir() if other.suffix.lower() in suffixes)
