"""Matching the ids of a run to the humans', although another program may have rewritten 007 as 7 or 7.0."""

import pandas as pd


def without_decimals(labels: "pd.Series[str]") -> "pd.Series[str]":
    """Write 7.0 as 7, and drop the apostrophe that marks text for a spreadsheet."""
    return labels.str.removeprefix("'").str.replace(r"^(-?\d+)[.,]00?$", r"\1", regex=True)


def _without_zeros(labels: "pd.Series[str]") -> "pd.Series[str]":
    return without_decimals(labels).str.replace(r"^0*(\d+)$", r"\1", regex=True)


def as_humans_spell(ids: "pd.Series[str]", human_ids: "pd.Series[str]") -> "pd.Series[str]":
    """Give each id the spelling of the one human whom it fits best. Any other id stays as it is."""
    if set(ids.tolist()) <= set(human_ids.tolist()):
        return ids
    respelt = ids
    for loosened in (_without_zeros, without_decimals):
        spellings = human_ids.set_axis(pd.Index(loosened(human_ids)))
        spellings = spellings[~spellings.index.duplicated(keep=False)]
        respelt = loosened(ids).map(spellings).astype(ids.dtype).fillna(respelt)
    return respelt


def share_alike(ids: "pd.Series[str]", human_ids: "pd.Series[str]") -> float:
    """Return the share of the ids that are a human's, apart from case, punctuation, a prefix or a suffix."""
    shares = [loosened(ids).isin(loosened(human_ids).dropna()).mean() for loosened in (_plain, _digits)]
    return float(max(shares))


def _plain(labels: "pd.Series[str]") -> "pd.Series[str]":
    return labels.str.casefold().str.replace(r"[\s!-/:-@\[-`{-~]", "", regex=True)


def _digits(labels: "pd.Series[str]") -> "pd.Series[str]":
    digits = without_decimals(labels).str.replace(r"\D", "", regex=True)
    return _without_zeros(digits).mask(digits == "")
