import threading

import pytest
from helpers import OUTCOME, SELECTION, visitors
from hypothesis import settings
from scripted_server import Server

import pwyw_stats as pw

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def data():
    return visitors()


@pytest.fixture(scope="session")
def fit():
    return pw.heckman(SELECTION, OUTCOME, visitors())


@pytest.fixture(scope="session")
def survey():
    return pw.prepare(pw.bundled_study(), pw.synthetic_respondents())


@pytest.fixture
def unwritten(monkeypatch):
    """`write_report` returns its contents, without the seconds that drawing them takes."""
    monkeypatch.setattr("pwyw_stats.reporting.report.assembly.write_folder", lambda report, *_: report)


@pytest.fixture
def server():
    with Server() as scripted:
        threading.Thread(target=scripted.serve_forever, args=[0.01], daemon=True).start()
        yield scripted
        scripted.shutdown()
