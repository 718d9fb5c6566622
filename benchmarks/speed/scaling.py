"""The commands at ten times the size, as whole processes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from reading import wide
from samples import SURVEY, survey
from synthetic_runs import write_inputs
from timing import PWYW, process, within

import pwyw_stats as pw

SIZES = {
    ("pwyw fit --wtp --margins", "rows"): 100_000,
    ("pwyw init", "rows"): 100_000,
    ("pwyw init", "columns"): 200,
    ("pwyw check", "people"): 10_000,
    ("pwyw check", "columns"): 200,
    ("pwyw report", "people"): 522,
    ("pwyw report", "runs"): 8,
}


def rows() -> Iterator[str]:
    for (command, counted), size in SIZES.items():
        costs = []
        for n in (size, 10 * size):
            with tempfile.TemporaryDirectory() as scratch:
                costs.append(process(PWYW, *_arguments(command, counted, n, Path(scratch)), repeat=1))
        small, large = costs
        title, base = f"`{command}`, {10 * size:,} {counted}", f"{size:,} {counted}"
        yield within(title, large.seconds, base, small.seconds, 12)
        yield within("Its peak memory", large.memory, base, small.memory, 12, is_memory=True)


def _arguments(command: str, counted: str, n: int, folder: Path) -> list[object]:
    file, study = folder / "data.csv", folder / "study.toml"
    words = command.split()[1:]
    if words[0] == "fit":
        survey(n).to_csv(file, index=False)
        return [*words, file, "--selection", SURVEY[0], "--outcome", SURVEY[1]]
    if words[0] == "init":
        (survey(n) if counted == "rows" else wide(n)).to_csv(file, index=False)
        return [*words, file, "--out", study]
    if counted == "columns":
        wide(n).to_csv(file, index=False)
        process(PWYW, "init", file, "--out", study, repeat=1)
        return [*words, study]
    if words[0] == "check":
        pw.synthetic_respondents(n).to_csv(file, index=False)
        return [*words, pw.bundled_study().path, "--data", file]
    inputs = write_inputs(folder, n, 1) if counted == "people" else write_inputs(folder, 522, n // 8)
    return [*words, *inputs, "--out", folder / "out"]
