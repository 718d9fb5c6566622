"""How the metrics that compare each person with their twin follow the study's design."""

import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.inference.sampling import FEWEST_CLUSTERS
from pwyw_stats.messages import counted, listing
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.phrases import Phrase
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey


def people_resamples(survey: Survey, reps: int, seed: int) -> Resamples:
    """Resample the study's clusters if it has any, and otherwise its people."""
    name = _resampled_column(survey)
    if name is None:
        return Resamples(len(survey.data), reps, seed)
    codes, labels = pd.factorize(survey.data[name], sort=True, use_na_sentinel=False)
    if len(labels) < FEWEST_CLUSTERS:
        raise NotEstimableError(
            f"{name} has only {counted(len(labels), 'cluster')}. "
            f"The confidence intervals of scores need at least {FEWEST_CLUSTERS}."
        )
    return Resamples(len(labels), reps, seed, clusters=codes)


def design_notes(survey: Survey) -> list[str]:
    """Say which parts of the design the person-by-person metrics use, and which they do not."""
    resampled = _resampled_column(survey)
    notes: list[str] = []
    if resampled:
        notes.append(
            Phrase(
                "The confidence intervals of the scores come from resampling the {number:,} people, each "
                "with all of their answers."
                if survey.study.products and resampled == survey.study.data.id
                else "The confidence intervals of the scores come from resampling the {number:,} clusters of "
                "{column}.",
                number=survey.data[resampled].nunique(dropna=False),
                column=resampled,
            )
        )
    if survey.study.products:
        notes.append(
            Phrase(
                "The scores pool the answers about all products. A predictor that knows only the product can "
                "already reach a high accuracy or correlation. Therefore compare each run with the "
                "baselines, which also know the product."
            )
        )
    names = dict.fromkeys(name for design in _designs(survey) for name in design.names)
    if unused := [name for name in names if name not in (resampled, survey.study.frequency)]:
        notes.append(
            Phrase(
                "The scores of accuracy and of coefficients describe the respondents in the sample, and do "
                "not use {columns}. Treatment effects use the whole sampling design.",
                columns=listing(unused),
            )
        )
    return notes


def _designs(survey: Survey) -> list[DesignColumns]:
    return [scenario_design(survey.study, survey.data, each) for each in survey.study.scenarios.values()]


def _resampled_column(survey: Survey) -> str | None:
    """Return the column with the fewest clusters, since one set of resamples serves all scenarios."""
    names = [name for design in _designs(survey) for name in design.clusters]
    if survey.study.products:
        # The products are the ones of interest, not a sample, and a person's answers must stay together.
        names = [name for name in names if survey.data[name].groupby(survey.people).nunique().max() <= 1]
    return min(names, key=lambda name: survey.data[name].nunique(), default=None)
