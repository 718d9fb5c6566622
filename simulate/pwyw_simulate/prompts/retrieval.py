"""Which passages of a persona bear on a question."""

import logging
import re
from functools import lru_cache

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN

from pwyw_stats.linalg.arrays import Floats

# bm25s sets its own logger to DEBUG, which would fill a user's log with a line per person.
logging.getLogger("bm25s").setLevel(logging.WARNING)
_UNSPACED = "\uac00-\ud7af\u3040-\u30ff\u4e00-\u9fff"
_QUESTION_WORDS = ("i", "you", "your", "me", "my", "would", "did", "do", "have", "what", "how")
_STOPWORDS = frozenset((*STOPWORDS_EN, *_QUESTION_WORDS))
# The first names income. The second is how people speak of it, which also has other meanings.
INCOME = re.compile(
    r"(?<![a-z])(incomes?|salary|salaries|earnings|wages?|paychecks?)(?![a-z])|소득|월급|연봉|급여|봉급", re.I
)
_EARNING = re.compile(
    r"\b(earn(s|ed|ing)?|take[- ]home|(make|made) \W?\d+)\b|수입|임금|벌[었고이]|번다|버는|법니[다까]", re.I
)


@lru_cache(maxsize=2048)
def tokens(text: str) -> list[str]:
    """Split text into words, or Korean into pairs of syllables, so that 전시를 and 전시회 match 전시."""
    words = [word for word in re.findall(rf"[^\W\d_{_UNSPACED}]+", text.casefold()) if word not in _STOPWORDS]
    for run in re.findall(f"[{_UNSPACED}]+", text):
        words += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
    return words


def lexical_scores(passages: tuple[str, ...], query: str) -> Floats:
    """Score each passage against the query by BM25 (Robertson and Zaragoza 2009)."""
    if not tokens(query) or not any(map(tokens, passages)):
        return np.zeros(len(passages))
    return np.asarray(_index(passages).get_scores(tokens(query)), dtype=float)


def cosine_scores(passages: Floats, query: Floats) -> Floats:
    lengths = np.linalg.norm(passages, axis=1) * np.linalg.norm(query)
    return np.asarray(passages @ query / np.where(lengths > 0, lengths, 1))


def best(passages: tuple[str, ...], scores: Floats, count: int) -> list[str]:
    """Return the best passages. Scores are rounded and ties go to the earlier, so all machines agree."""
    ranking = np.argsort(-scores.round(4), kind="stable")
    return [passages[index] for index in ranking[:count]]


def with_income(retrieved: list[str], passages: tuple[str, ...], stated: list[str]) -> list[str]:
    """Replace the last of several retrieved passages with the one on the person's income.

    Income shares no word with a question on paying, so BM25 misses it. `stated` holds the survey's lines on
    income. In a story, the passage is recognised by its words.
    """

    def evidence(passage: str) -> tuple[bool, int, bool]:
        return passage in stated, *_signs_of_income(passage)

    income = max(passages, key=evidence, default="")
    if len(retrieved) > 1 and any(evidence(income)) and income not in retrieved:
        return [*retrieved[:-1], income]
    return retrieved


@lru_cache(maxsize=2048)
def _signs_of_income(passage: str) -> tuple[int, bool]:
    """Return how clearly a passage speaks of income, and whether it then has a number.

    Every question on paying asks this of every passage, so the cache halves the time to plan such a run.
    """
    words = 2 * bool(INCOME.search(passage)) + bool(_EARNING.search(passage))
    return words, bool(words and re.search(r"\d", passage))


@lru_cache(maxsize=256)
def _index(passages: tuple[str, ...]) -> bm25s.BM25:
    """Index a persona's passages. With the cache of `tokens`, caching this halves the time of a plan."""
    index = bm25s.BM25()
    index.index([tokens(passage) for passage in passages], show_progress=False)
    return index
