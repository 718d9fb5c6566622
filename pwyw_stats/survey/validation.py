"""The check of a sheet's answers against a study."""

import pandas as pd

from pwyw_stats.errors import DataError
from pwyw_stats.messages import suggestion
from pwyw_stats.survey import schemas
from pwyw_stats.survey.coding import Coded, cell_problems, undeclared_codes
from pwyw_stats.survey.files.sheet import Sheet
from pwyw_stats.survey.problems import ValidationError
from pwyw_stats.survey.product_rows import code_with_products
from pwyw_stats.survey.study.bids import misplaced_bids
from pwyw_stats.survey.study.description import Study


def checked_answers(study: Study, sheet: Sheet) -> pd.DataFrame:
    """Code the study's items in a long sheet, and raise ValidationError with every problem."""
    if sheet.cells.empty:
        raise DataError(f"{sheet.name} has no rows.")
    answers, headers, problems = code_with_products(study, sheet)
    if _has_personas_only(study, sheet, headers):
        unasked = {
            study.header(name) for name in study.answers.intersection(study.items) if not headers[name]
        }
        problems = [problem for problem in problems if problem.column not in unasked]
    unread = {(problem.row, problem.column) for problem in problems}
    failures = schemas.failures(schemas.answer_schema(study), answers)
    for name, rows, allowed in (*failures, *misplaced_bids(study, answers)):
        faulty = cell_problems(sheet, headers[name], rows, allowed)
        problems += [problem for problem in faulty if (problem.row, problem.column) not in unread]
    problems += undeclared_codes(study, sheet, Coded(answers, headers, problems))
    if problems:
        # A cell of a wide file is read once for each product, but reported once.
        raise ValidationError(sheet.name, list(dict.fromkeys(problems)))
    return answers


def _has_personas_only(study: Study, sheet: Sheet, headers: dict[str, list[str]]) -> bool:
    """Return whether no scenario question has a column, even under a misspelt name."""
    unread = set(sheet.headers).difference(*headers.values())
    return not any(headers[name] or suggestion(study.header(name), unread) for name in study.questions)
