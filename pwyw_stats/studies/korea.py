"""The paper's study, as shipped with the package."""

from pathlib import Path

from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.loading import load_study

STUDY_FILE = Path(__file__).with_name("korea.toml")


def bundled_study() -> Study:
    """The study of arXiv 2508.03262. Pass your own file, or `synthetic_respondents()`, to `prepare`."""
    study = load_study(STUDY_FILE)
    # The file name in it is for the copy that `pwyw example` writes; no data ships beside this one.
    return study.model_copy(update={"data": study.data.model_copy(update={"file": None})})
