"""Cross-fitting: nobody is predicted by anything that saw their own answer."""

import pandas as pd

from pwyw_stats.inference.resampling import assign_folds
from pwyw_stats.linalg.arrays import Integers
from pwyw_stats.survey.preparation import Survey


def person_folds(survey: Survey, seed: int) -> Integers:
    """Return the fold of each row. All the rows of one person are in the same fold."""
    if not survey.study.products:
        return assign_folds(len(survey.data), seed)
    codes, people = pd.factorize(survey.people)
    return assign_folds(len(people), seed)[codes]
