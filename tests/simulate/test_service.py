"""Money, faults and keys, over real HTTP."""

import hashlib
import itertools
import json
import re
import shutil
import socket
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from scripted_server import completion, error

import pwyw_simulate as sim
import pwyw_stats as pw
from pwyw_simulate.service.endpoint import Endpoint
from pwyw_simulate.service.request import Model, ModelSettings, encoded
from pwyw_simulate.service.store import open_store

GUIDED = {"conditions": ["human-guided"]}
PRICE = "price = { input = 10, cached_input = 5, output = 100 }"
COST = (600 * 10 + 400 * 5 + 10 * 100) / 1e6


def repeats(server):
    return sum(count - 1 for count in Counter(map(json.dumps, server.bodies)).values())


def test_the_papers_grid_is_planned_run_and_scored(lab, server):
    shutil.copy(pw.bundled_study().path.with_name("experiment.toml"), lab.file)
    paper = lab.plan(limit=1)
    assert (len(paper.runs), set(paper.models.host)) == (24, {"api.openai.com", "openrouter.ai"})
    redirected = ["--base-url", server.url, "--model", "mine", "--limit", 4]
    planned = int(re.search(r"at most (\d+) calls", lab.command("plan", *redirected).output)[1])
    assert not server.bodies
    assert lab.command("run", *redirected).exit_code == 0
    assert 180 <= len(server.bodies) <= planned <= 4 * 48
    assert (repeats(server), {body["model"] for body in server.bodies}) == (0, {"mine"})
    survey = pw.prepare(pw.load_study(lab.folder / "study.toml"))
    runs = [pw.read_run(survey, path) for path in lab.out.glob("runs/*.csv")]
    failed = pw.score(survey, runs, absent="omit", reps=20).tidy().query("metric == 'failed'")
    assert failed.estimate[:8].tolist() == [0] * len(runs)


def test_a_finished_experiment_makes_no_call_and_a_changed_one_reuses_nothing(lab, server):
    lab.configure(model=PRICE)
    first, files = lab.run(), lab.written()
    assert (first.calls, first.spent) == (72, pytest.approx(72 * COST))
    record = json.loads(first.runs[0].with_suffix(".json").read_text())
    assert (record["answered_by"], record["tokens"]["cached"]) == ({"scripted-1": 72}, 72 * 400)
    assert (lab.run().calls, lab.written()) == (0, files)
    assert lab.plan(store=lab.out / "replies.sqlite").models.calls.sum() == 0
    for change in ({"model": "parameters = { seed = 1 }"}, {"top": 'phrases = { role = "Be this person." }'}):
        lab.configure(**change)
        assert lab.run(limit=2).calls == 12
        assert (
            json.loads(first.runs[0].with_suffix(".json").read_text())["prompts_hash"]
            != record["prompts_hash"]
        )


def test_concurrency_is_bounded(lab, server):
    server.latency = 0.05
    lab.configure("concurrency = 5")
    lab.run()
    assert 1 < server.most_in_flight <= 5


def test_stories_are_written_side_by_side(lab, server):
    together = threading.Barrier(3, timeout=20)

    def script(body):
        # The first story goes alone, as any model's first call does.
        if len(body["messages"]) == 1 and len(server.bodies) > 1:
            together.wait()

    server.script = script
    lab.configure(formats=["story"])
    assert lab.run(limit=4).gaps.empty
    assert not together.broken


def test_after_kill_only_calls_in_flight_are_repeated(lab, server):
    lab.configure("concurrency = 4")
    running = lab.process()
    server.script = lambda body: running.kill() if len(server.bodies) >= 30 else None
    running.wait(60)
    server.script = lambda body: None
    assert lab.run().gaps.empty
    assert 1 <= repeats(server) == len(server.bodies) - 72 <= 4


def test_two_processes_share_a_store(lab, server):
    server.latency = 0.05
    assert [running.wait(120) for running in (lab.process(), lab.process())] == [0, 0]
    assert (len(server.bodies), repeats(server)) == (72, 0)


def test_spending_cap_holds_across_commands(lab, server):
    lab.configure("spending_cap = 0.5", PRICE)
    for _ in range(2):
        result = lab.command("run")
        assert (result.exit_code, "spending cap" in result.stderr) == (1, True)
        assert 0.3 < len(server.bodies) * COST <= 0.5
    lab.configure("spending_cap = 5", PRICE)
    assert lab.run().spent == pytest.approx(72 * COST)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"error": {"message": "Provider returned error", "code": 502}}, "error"),
        ("<html>Please log in</html>", "error"),
        ("  \n ", "error"),
        ({"choices": []}, "error"),
        (completion('{"answer": "Yes"}', "error"), "error"),
        (error(400, code="context_length_exceeded"), "error"),
        (error(500), "error"),
        (error(400, message="Half \ud83d"), "error"),
        (error(429, code="rate_limit_exceeded"), "error"),
        (completion('{"answer": "Yes"}', "length"), "cut_off"),
        (completion('{"answer": "Yes"}', "content_filter"), "refusal"),
        (completion(None, refusal="I will not."), "refusal"),
        (completion("Perhaps \ud83d"), "ambiguous"),
    ],
)
def test_a_bad_reply_is_a_gap_that_can_be_retried_alone(lab, server, reply, status):
    server.script = lambda body: reply if len(body["messages"]) == 4 else None
    lab.configure(**GUIDED)
    result = lab.command("run", "--limit", 1)
    assert (result.exit_code, f"1 gap: 1 {status}" in result.stderr) == (3, True)
    assert pw.read(next(lab.out.glob("gaps/*")))[["question", "status"]].values.tolist() == [["A_Q2", status]]
    assert pw.read(next(lab.out.glob("runs/*.csv"))).A_Q2.isna().all()
    server.script = lambda body: None
    assert lab.run(limit=1).calls == (status == "error")
    mended = lab.run(limit=1, retry_unusable=True)
    assert (mended.calls, len(mended.gaps)) == (status != "error", 0)


def test_a_sequential_interview_waits_for_a_failed_call(lab, server):
    server.script = lambda body: error(400)
    assert lab.run(limit=1).calls == 1
    server.script = lambda body: None
    assert lab.run(limit=1).calls == 6


def test_a_billed_failure_counts_towards_the_cap(lab, server):
    server.script = lambda body: completion("") | {"choices": []}
    lab.configure(model=PRICE)
    assert lab.run(limit=1).spent == pytest.approx(COST)


def stall(server, attempts):
    """The first so many attempts outlast the client's patience."""
    numbers = itertools.count()
    server.script = lambda body: time.sleep(1.5) if next(numbers) < attempts else None


def test_an_abandoned_attempt_is_counted_even_if_its_retry_succeeds(lab, server):
    lab.configure(model=PRICE, **GUIDED)
    lab.file.write_text(lab.file.read_text().replace("retries = 1", "retries = 1\ntimeout = 1"))
    stall(server, attempts=1)
    outcome = lab.run(limit=1)
    # The abandoned attempt had room for 300 tokens, at 100 a million.
    assert outcome.gaps.empty
    assert outcome.spent > outcome.calls * COST + 0.03


def test_a_refused_connection_costs_nothing(lab, server):
    lab.configure(model=PRICE)
    attempts = itertools.count()
    connect = socket.create_connection

    def refuse_the_first(*arguments, **options):
        if not next(attempts):
            raise ConnectionRefusedError
        return connect(*arguments, **options)

    with patch("socket.create_connection", refuse_the_first):
        outcome = lab.run(limit=1)
    assert next(attempts) > 1
    assert outcome.spent == pytest.approx(outcome.calls * COST)


def test_no_call_starts_whose_retries_could_pass_the_cap(lab, server):
    lab.configure("spending_cap = 0.05", "price = { input = 0, output = 100 }")
    with pytest.raises(sim.StoppedError, match="spending cap"):
        lab.run(limit=1)
    assert not server.bodies


def test_another_address_keeps_the_models_settings(lab, server):
    server.script = lambda body: completion(
        "Yes" if "1. No" in body["messages"][-1]["content"] else "5,000 won"
    )
    lab.configure(model='answers = "text"\nomit = ["temperature"]')
    assert lab.command("run", "--base-url", server.url, "--model", "scripted", "--limit", 1).exit_code == 0
    assert not {"response_format", "temperature"} & server.bodies[0].keys()


def test_a_cut_off_story_is_no_persona(lab, server):
    server.script = lambda body: completion("I was born", "length")
    lab.configure(formats=["story"], **GUIDED)
    outcome = lab.run(limit=1)
    assert (outcome.calls, set(outcome.gaps.status)) == (1, {"cut_off"})


@pytest.mark.parametrize("headers", [{"x-should-retry": "false"}, {"retry-after-ms": 121_000}])
def test_a_server_can_rule_out_a_retry(lab, server, headers):
    server.script = lambda body: (*error(503), headers)
    assert set(lab.run(limit=1).gaps.status) == {"error"}
    assert len(server.bodies) == 1


def test_an_error_that_repeats_the_key_and_the_persona_is_not_logged(lab, server, monkeypatch, caplog):
    key = "a-secret-for-this-server"
    monkeypatch.setenv(f"PWYW_HTTP_KEY_127_0_0_1_{server.server_port}", key)
    server.script = lambda body: error(503, message=f"{key} {body['messages'][0]['content']}")
    with caplog.at_level("DEBUG"):
        lab.run(limit=1)
    assert len(server.bodies) == 2
    assert key not in caplog.text
    assert server.bodies[0]["messages"][0]["content"][:20] not in caplog.text


def test_a_transient_failure_is_retried(lab, server):
    server.script = lambda body: error(503) if len(server.bodies) == 2 else None
    assert lab.run(limit=1).gaps.empty
    assert len(server.bodies) == 7


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401), "did not accept the key"),
        (error(402), "out of credit"),
        ({"error": {"code": 402, "message": "No credit"}}, "out of credit"),
        (error(429, type="insufficient_quota"), "out of credit"),
        (error(429, code="project_spend_limit_exceeded"), "out of credit"),
        (error(404, code="model_not_found"), "does not offer the model 'scripted'"),
        (error(400, param="temperature", code="unsupported_value"), "rejects a parameter"),
        ((307, "", {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_a_hopeless_fault_stops_at_once(lab, server, reply, message):
    server.script = lambda body: reply
    result = lab.command("run")
    assert (result.exit_code, result.stderr.count(message), len(server.bodies)) == (1, 1, 1)


def test_replies_before_a_stop_are_kept(lab, server):
    lock, paid = threading.Lock(), []

    def script(body):
        with lock:
            return error(402) if len(paid) == 30 else paid.append(body)

    server.script = script
    with pytest.raises(sim.StoppedError):
        lab.run()
    server.script = lambda body: None
    assert lab.run().calls == 72 - 30


def test_a_server_that_fails_every_call_is_given_up(lab, server):
    server.script = lambda body: error(400)
    lab.configure("concurrency = 1", **GUIDED)
    with pytest.raises(sim.StoppedError, match="25 calls in a row"):
        lab.run()


def test_keys_go_only_to_their_own_endpoint(lab, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENROUTER_API_KEY"):
        monkeypatch.setenv(name, "not-for-this-server")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: not-for-this-server")
    lab.run(limit=1)
    assert "not-for-this-server" not in str(server.headers)
    assert "Authorization" not in server.headers[0]

    monkeypatch.setenv(f"PWYW_HTTP_KEY_127_0_0_1_{server.server_port}", "its-own-secret")
    server.script = lambda body: error(
        400, message=f"Bad word 'Mona'. Key its-own-secret sent {body['messages'][0]['content'][60:]}"
    )
    result = lab.command("run", "--limit", 2)
    assert server.headers[-1]["Authorization"] == "Bearer its-own-secret"
    for private in ("Mona", "its-own-secret", "Which gender", "not as an assistant"):
        assert private not in result.output
        assert private.encode() not in lab.written()


def test_each_address_has_a_key_variable_of_its_own():
    hosts = [
        "api.openai.com",
        "api.openai.com.example",
        "api-openai.com",
        "api.openai.com:8443",
        "api_openai.com",
    ]
    variables = [
        Endpoint(base_url=f"{scheme}://{host}/v1").key_variable
        for scheme in ("https", "http")
        for host in hosts
    ]
    assert variables[0] == "OPENAI_API_KEY"
    assert len(set(variables)) == 10


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("retries = 1", 'api_key_env = "OPENAI_API_KEY"', "api_key_env: not a known setting"),
        ("http://", "http://user:hunter2@", "no key, user name or query"),
        ('endpoint = "local"', 'endpoint = "locl"', "Did you mean 'local'"),
        ('models = ["m"]', 'models = ["m"]\nmethods = ["cott"]', "Did you mean 'cot'"),
        ('models = ["m"]', f'models = ["m"]\nmethods = {list(map(str, range(501)))}', "limit is 500 runs"),
        ('"scripted"', '"scripted"\nparameters = { stream = true }', "stream cannot be set"),
        ("format_version = 1", "format_version = 2", "format version 2"),
    ],
)
def test_faulty_experiment_file(lab, server, old, new, message):
    lab.file.write_text(lab.file.read_text().replace(old, new))
    result = lab.command("run")
    assert (result.exit_code, message in result.stderr, "hunter2" in result.stderr) == (1, True, False)
    assert not server.bodies


@pytest.mark.parametrize("draw", ["", "2 김"])
def test_a_request_is_hashed_and_sent_as_the_standard_library_writes_it(draw):
    every_character = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    settings = ModelSettings(endpoint="local", name='"m"', parameters={"min_p": 1e-07, "stop": ["\n"]})
    model = Model("m", settings, Endpoint(base_url="http://127.0.0.1/v1"))
    messages = [{"role": "user", "content": [{"type": "text", "text": every_character}]}]
    request = model.chat(messages, 10, {"type": "number", "maximum": 1e16}, draw)
    write = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    fields = sorted(request.body.items())
    canonical = write(["http://127.0.0.1/v1/chat/completions", fields]) + draw
    assert request.key == hashlib.sha256(canonical.encode()).digest()
    assert encoded(request.body) == write(dict(fields)).encode()


def test_stored_files_of_format_1_still_open(tmp_path):
    """The key is the SHA-256 of the request as written out here, which every later release must compute."""
    experiment = sim.load_experiment(Path(__file__).with_name("experiment_v1.toml"))
    model = Model("m", experiment.models["m"], experiment.endpoints["local"])
    written = (
        '["http://127.0.0.1:1/v1/chat/completions",[["max_completion_tokens",9],'
        '["messages",[{"role":"user","content":"네"}]],["model","n"],["seed",1],["store",false],["temperature",0]]]'
    )
    key = hashlib.sha256(written.encode()).digest()
    assert model.chat([{"role": "user", "content": "네"}], 9).key == key
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as old:
        old.executescript(Path(__file__).with_name("store_v1.sql").read_text().replace("KEY_HERE", key.hex()))
    with open_store(tmp_path / "old.sqlite", writing=True) as store:
        assert (store.get(key), store.spent()) == (("ok", "Yes", "n-1", "", (30, 10, 2), 0.25), 0.75)


def test_a_foreign_or_newer_store_is_left_alone(lab):
    lab.run(limit=1)
    with closing(sqlite3.connect(lab.out / "replies.sqlite")) as store:
        store.execute("PRAGMA user_version = 2")
    with pytest.raises(sim.StoreError, match="format version 2"):
        lab.run()
    before = (lab.folder / "humans.csv").read_bytes()
    with pytest.raises(sim.StoreError, match="not a database"):
        lab.run(store=lab.folder / "humans.csv")
    assert (lab.folder / "humans.csv").read_bytes() == before
