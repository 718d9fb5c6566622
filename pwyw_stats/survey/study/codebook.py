"""What a study's data file should hold, for the person who fills it in."""

import pandas as pd

from pwyw_stats.survey.study.description import Study


def entry_template(study: Study) -> pd.DataFrame:
    """An empty table with the headers that the study reads."""
    headers = list(map(study.header, study.items))
    return pd.DataFrame(columns=[study.data.id, *headers] if study.data.id else headers)


def codebook(study: Study) -> pd.DataFrame:
    """A row for each item and each constructed variable."""
    rows: list[tuple[str, ...]] = []
    for name, item in study.items.items():
        gate = item.asked_if
        rows.append(
            (
                study.header(name),
                item.kind,
                study.say(item.text or item.label),
                item.allowed(study.language),
                f"{gate.item} is {' or '.join(map(str, gate.codes))}" if gate else "",
            )
        )
    for name, variable in study.variables.items():
        labels = variable.labels(name, study.items, study.language)
        rows += [
            (column, "constructed", label, variable.definition(), "") for column, label in labels.items()
        ]
    return pd.DataFrame(rows, columns=["column", "kind", "meaning", "values", "asked_if"])
