"""`read` beside the readers of pandas and R, which check nothing about a file's layout or numbers."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from samples import survey
from timing import best, within

import pwyw_stats as pw

# How each format is written, and how pandas and R read it.
_FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv, "data.table::fread"),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
        "readxl::read_excel",
    ),
    "sav": (pyreadstat.write_sav, pd.read_spss, "haven::read_sav"),
    "dta": (partial(pd.DataFrame.to_stata, write_index=False, version=118), pd.read_stata, "haven::read_dta"),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet, None),
}
_MOST_TIMES = 3


def rows() -> Iterator[str]:
    for suffix, (write, in_pandas, in_r) in _FORMATS.items():
        for data in (survey(100_000 if suffix == "xlsx" else 1_000_000), wide(2_000)):
            with tempfile.TemporaryDirectory() as scratch:
                file = Path(scratch, f"data.{suffix}")
                write(data, str(file))
                assert pw.read(file).shape == data.shape
                ours = best(partial(pw.read, file), repeat=2)
                peers = {"pandas": best(partial(in_pandas, file), repeat=2)}
                if in_r:
                    peers[in_r] = _seconds_in_r(in_r, file)
            peer = min(peers, key=peers.__getitem__)
            title = f"`read` of .{suffix}, {len(data):,} rows, {data.shape[1]:,} columns"
            yield within(title, ours, peer, peers[peer], _MOST_TIMES)


def wide(n_columns: int) -> pd.DataFrame:
    """Return 500 people's answers, of which most are ratings, and the rest are words and amounts."""
    rng = np.random.default_rng(2)
    answers = [np.arange(1, 6)] * 8 + [["Agree", "Neutral", "Disagree"], [np.nan, *np.arange(1, 400) / 4]]
    return pd.DataFrame({f"q{index}": rng.choice(answers[index % 10], 500) for index in range(n_columns)})


def _seconds_in_r(function: str, file: Path) -> float:
    script = f'cat(min(replicate(2, system.time({function}("{file.as_posix()}"))[["elapsed"]])))'
    return float(subprocess.check_output(["Rscript", "-e", script], stderr=subprocess.PIPE))
