"""The record that our simulator leaves beside a run, and whether the run answers today's questions."""

import hashlib
import json
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from pwyw_stats.runs.run import Setup
from pwyw_stats.survey.study.description import Study

Record: TypeAlias = dict[str, Any]
_KINDS = {"people": int, "language": str, "endpoint": str, "parameters": dict, "settings": dict}


def read_record(run_file: Path) -> Record | None:
    """Return the record beside a run's file, or None if our simulator did not write one."""
    try:
        record: Record = json.loads(run_file.with_suffix(".json").read_bytes())
        is_ours = (
            all(isinstance(record[name], kind) for name, kind in _KINDS.items())
            and all(isinstance(part, str) for part in Setup(**record["setup"]))
            and all(isinstance(count, int) for count in record["answers"].values())
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return record if is_ours else None


def questions_hash(study: Study) -> str:
    """Hash the wording of the scenarios and questions. Records store the hash, so it must not change."""
    wording = [study.say(scenario.description) for scenario in study.scenarios.values()]
    for item in map(study.items.__getitem__, study.questions):
        wording.append(study.say(item.text))
        wording += [f"{code} {study.say(text)}" for code, text in item.choices.items()]
    for name, scenario in study.scenarios.items():
        for arm, question in product(sorted(scenario.arms), scenario.questions):
            wording += [str(arm), *study.shown(name, question, arm)[:2]]
    wording += [study.say(study.introduction)] if study.introduction else []
    for scenario in study.scenarios.values():
        wording += [study.say(caption) for caption in scenario.captions.values()]
    if products := study.products:
        texts = " ".join(wording)
        shown = [column for column in products.columns if f"{{{column}" in texts]
        wording += sorted(repr([row[column] for column in (products.id, *shown)]) for row in products.rows)
    return hashlib.sha256(json.dumps(wording).encode()).hexdigest()


def answers_other_questions(study: Study, run_file: Path) -> bool:
    record = read_record(run_file)
    if not record or "questions_hash" not in record:
        return False
    # Plain text names no language, so the study of a translated report may not list the run's language.
    as_asked = study.in_language(record["language"], strict=False)
    return bool(record["questions_hash"] != questions_hash(as_asked))
