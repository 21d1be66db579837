import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import anyio
import pytest

from stance_jax.llm.server import Server
from tests.helpers import assert_refused, contents, free_port, read_csv, write_csv
from tests.mock_llm import MockServer, asked, completion, failure

GOOD = "Target: bike lanes, Stance: FAVOR"
SOON = {"Retry-After": "0.01"}


@pytest.fixture
def discover(cli, llm, tmp_path):
    def run(texts=("one", "two", "three"), **flags):
        rows = [{"id": f"00{i}", "text": text} for i, text in enumerate(texts)]
        settings = {
            "input": write_csv(tmp_path / "in.csv", rows),
            "output": tmp_path / "out.csv",
            "llm_url": llm.url,
            "llm_model": llm.model,
            "llm_cache": tmp_path / "cache",
        }
        result = cli("discover", **settings | flags)
        result.rows = read_csv(tmp_path / "out.csv") if result.status == 0 else None
        return result

    return run


def test_rows_come_back_in_order_with_groups_a_summary_and_a_token_count(discover, llm, tmp_path):
    answers = {"a": "Bike lanes, FAVOR", "b": "the bike lane, AGAINST", "c": "=trams, NONE"}
    llm.answer = lambda request: answers[asked(request)[-1]]
    result = discover(["a", "b", " ", "c", "a"], summary=tmp_path / "summary.csv")
    assert [list(row.values())[:6] for row in result.rows] == [
        ["000", "a", "favor", "Bike lanes", "ok", "Bike lanes"],
        ["001", "b", "against", "the bike lane", "ok", "Bike lanes"],
        ["002", " ", "", "", "empty text", ""],
        ["003", "c", "none", "'=trams", "ok", "'=trams"],
        ["004", "a", "favor", "Bike lanes", "ok", "Bike lanes"],
    ]
    assert result.out.splitlines()[1].split() == ["Bike", "lanes", "3", "1", "2", "0"]
    assert read_csv(tmp_path / "summary.csv")[0]["favor"] == "2"
    assert "21 in prompts and 9 in replies" in result.err
    assert [request["path"] for request in llm.requests] == ["/v1/chat/completions"] * 3
    assert (llm.requests[0]["max_tokens"], llm.requests[0]["temperature"]) == (256, 0)


def test_two_steps_ask_about_the_generated_target(discover, llm):
    llm.answer = lambda request: "**Against**" if "Target: tolls" in asked(request) else "tolls"
    (row,) = discover(["{text} Stance: FAVOR"], prompt="two_step", max_words=2).rows
    assert (row["predicted_target"], row["prediction"]) == ("tolls", "against")
    assert "at most 2 words" in llm.requests[0]["messages"][0]["content"]
    assert asked(llm.requests[1]) == "Text: {text} Stance: FAVOR\nTarget: tolls"


@pytest.mark.parametrize(
    ("answer", "status", "raw"),
    [
        ("Target: x, Stance: not in favor", "no stance in the reply", "not in favor"),
        ('{"answer": 3}', "no target in the reply", '"answer"'),
        (completion(None), "empty reply", ""),
        (completion(None, refusal="I will not."), "refused", "I will not."),
        (completion(GOOD, "length"), "reply cut off", GOOD),
        (completion(GOOD, "content_filter"), "filtered by the server", GOOD),
        (failure(400, "exceeds the maximum context length"), "too long for the model", "exceeds"),
        (failure(403, "Your input was flagged."), "filtered by the server", "flagged"),
        (completion("Target: x, Stance: FAVOR", "error"), "reply broken off", "Target"),
        (failure(503, "busy", SOON), "server error 503", "busy"),
        (failure(429, "Too many tokens, please wait", SOON), "server error 429", "wait"),
        (failure(504, "It took too long", SOON), "server error 504", "took"),
        ((200, "<html>", {}), "reply is no chat completion", ""),
        ((200, {"choices": []}, {}), "reply is no chat completion", ""),
    ],
)
def test_a_bad_row_gets_a_status_and_the_rest_go_on(discover, llm, cli, answer, status, raw):
    llm.answer = lambda request: answer if "two" in asked(request) else GOOD
    result = discover()
    assert [row["prediction"] for row in result.rows] == ["favor", "", "favor"]
    assert result.rows[1]["status"] == status
    assert raw in result.rows[1]["raw_reply"]
    assert f"1 {status}" in result.err


@pytest.mark.parametrize("code", [408, 409, 429, 500, 503])
def test_a_passing_fault_is_retried_a_bounded_number_of_times(discover, llm, code):
    llm.answer = lambda request: failure(code, "later", SOON)
    assert_refused(discover(["one"], llm_retries=2), f"server error {code}")
    assert len(llm.requests) == 3
    llm.answer = lambda request: failure(code, "later", SOON) if len(llm.requests) < 5 else GOOD
    assert discover(["one"]).rows[0]["status"] == "ok"


def test_retry_after_is_honoured(discover, llm, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(anyio, "sleep", sleep)
    llm.answer = lambda r: GOOD if waits else failure(429, "slow down", {"Retry-After": "7"})
    assert discover(["one"]).rows[0]["status"] == "ok"
    assert waits == [pytest.approx(7, abs=0.5)]


def test_a_silent_server_times_out(discover, llm):
    release = threading.Event()
    llm.answer = lambda request: release.wait(30) and GOOD
    assert_refused(discover(["one"], llm_timeout=1, llm_retries=0), "timed out", "--llm_timeout")
    release.set()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (failure(401, "Incorrect API key: sk-very-secret"), "OPENAI_API_KEY"),
        (failure(404, "no such thing"), "offers no model"),
        (failure(400, "model 'x' not found"), "offers no model"),
        (failure(429, "pay up", code="insufficient_quota"), "no quota"),
    ],
)
def test_a_lasting_fault_stops_at_once_keeps_finished_rows_and_hides_the_key(
    discover, llm, tmp_path, monkeypatch, answer, words
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret\n")
    llm.answer = lambda request: GOOD if "one" in asked(request) else answer
    result = discover(llm_concurrency=1, llm_key_variable="OPENAI_API_KEY")
    assert_refused(result, words)
    assert len(llm.requests) == 2
    assert llm.requests[0]["headers"]["Authorization"] == "Bearer sk-very-secret"

    llm.answer = lambda request: f"{GOOD}\nsk-very-secret"
    again = discover(llm_key_variable="OPENAI_API_KEY")
    assert len(llm.requests) == 4
    assert "very-secret" not in result.err + again.err + str(contents(tmp_path))


def test_another_server_gets_nothing_of_an_openai_account(discover, llm, monkeypatch):
    for variable in "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID":
        monkeypatch.setenv(variable, "very-secret")
    llm.answer = lambda request: failure(401, "Who is that?")
    assert_refused(discover(["one"]), "wants a key", "--llm_key_variable")
    assert "very-secret" not in str(llm.requests[0]["headers"])


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example/v1", ""),
    ],
)
def test_only_openai_over_https_gets_its_key_unasked(url, source):
    assert Server(url, "any").key_source == source


def test_a_server_that_fails_every_row_stops_the_run(discover, llm):
    llm.answer = lambda request: failure(400, "roles must alternate")
    result = discover(map(str, range(100)), llm_concurrency=1)
    assert_refused(result, "25 rows in a row", "roles must alternate")


def test_scattered_failures_are_asked_again_and_stop_no_rerun(discover, llm):
    llm.answer = lambda request: completion("") if asked(request)[-1] in "02468" else GOOD
    for requests in 60, 90:
        assert discover(map(str, range(60)), llm_concurrency=1).status == 0
        assert len(llm.requests) == requests


def test_a_reasoning_model_is_asked_in_its_own_terms(discover, llm):
    def answer(request):
        if "max_tokens" in request:
            return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if "temperature" in request:
            return failure(400, "Unsupported value: 'temperature' does not support 0.")
        return GOOD

    llm.answer = answer
    assert {row["status"] for row in discover(llm_concurrency=1).rows} == {"ok"}
    assert len(llm.requests) == 5
    assert llm.requests[-1]["max_completion_tokens"] == 4096


def test_a_parameter_may_be_refused_in_any_words(discover, llm):
    llm.answer = lambda r: (
        failure(400, "`temperature` is deprecated") if "temperature" in r else GOOD
    )
    assert {row["status"] for row in discover().rows} == {"ok"}


def test_replies_that_are_all_cut_off_stop_the_run_and_keep_the_old_output(discover, llm, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    llm.answer = lambda request: completion("Let me think", "length")
    assert_refused(discover(map(str, range(60))), "--llm_max_tokens")
    assert len(llm.requests) < 30
    assert (tmp_path / "out.csv").read_text() == "old"


def test_a_prompt_that_the_server_cut_gets_no_label(discover, llm):
    status, body, headers = completion(GOOD)
    llm.answer = lambda request: (status, body | {"usage": {"prompt_tokens": 2048}}, headers)
    result = discover(["short", "word " * 5000])
    assert [row["status"] for row in result.rows] == ["ok", "prompt cut by the server"]
    assert "OLLAMA_CONTEXT_LENGTH" in result.err


def test_an_input_that_changes_meanwhile_is_refused(discover, llm, tmp_path):
    def answer(request):
        (tmp_path / "in.csv").write_text("id,text\n1,three\n2,one\n3,two\n")
        return GOOD

    llm.answer = answer
    assert_refused(discover(), "has changed while it was in use")
    assert not (tmp_path / "out.csv").exists()


def test_the_timeout_ends_a_reply_that_drips(discover):
    def drip(listener):
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 300\r\n\r\n")
            for _ in range(300):
                connection.sendall(b" ")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert_refused(discover(["one"], llm_url=url, llm_timeout=1, llm_retries=0), "timed out")


def test_only_the_named_server_is_spoken_to(discover, llm, monkeypatch):
    with MockServer() as other:
        for variable in "OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy":
            monkeypatch.setenv(variable, other.url)
        for variable in "NO_PROXY", "no_proxy":
            monkeypatch.delenv(variable, raising=False)
        llm.answer = lambda request: (307, {}, {"Location": f"{other.url}/chat/completions"})
        assert_refused(discover(["one"]), "offers no model")
        assert (len(llm.requests), other.requests) == (1, [])


def test_exactly_so_many_requests_are_under_way(discover, llm):
    together, active, peaks = threading.Barrier(32, timeout=60), set(), []

    def answer(request):
        active.add(asked(request))
        peaks.append(len(active))
        together.wait()
        active.remove(asked(request))
        return GOOD

    llm.answer = answer
    assert {row["status"] for row in discover(map(str, range(96)), llm_concurrency=32).rows} == {
        "ok"
    }
    assert max(peaks) == 32


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_no_finished_row_is_asked_for_again(discover, llm, tmp_path, stop):
    texts, stuck, release = [str(i) for i in range(40)], threading.Barrier(5), threading.Event()

    def answer(request):
        if int(asked(request).split()[-1]) in (3, 20, 21, 22):
            stuck.wait(60)
            release.wait(60)
        return GOOD

    llm.answer = answer
    table = write_csv(tmp_path / "first.csv", [{"text": text} for text in texts])
    flags = [f"--llm_url={llm.url}", f"--llm_model={llm.model}", f"--llm_cache={tmp_path}/cache"]
    command = [
        "discover",
        f"--input={table}",
        f"--output={tmp_path}/out.csv",
        "--llm_concurrency=4",
    ]
    with subprocess.Popen([sys.executable, "-m", "stance_jax", *command, *flags]) as process:
        stuck.wait(60)
        process.send_signal(stop)
        assert process.wait(30) in (-signal.SIGKILL, 130)  # While the server still holds on.
    release.set()
    assert not (tmp_path / "out.csv").exists()

    llm.requests.clear()
    llm.answer = lambda request: GOOD
    assert len(discover(texts).rows) == 40
    assert sorted(int(asked(r).split()[-1]) for r in llm.requests) == [3, *range(20, 40)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"llm_url": "127.0.0.1:11434"}, "an address, such as"),
        ({"llm_model": ""}, "the name of a model"),
        ({"llm_url": "http://me:secret@127.0.0.1/v1"}, "must hold no key"),
        ({"prompt": "two-step"}, "Did you mean 'two_step'"),
        ({"targets": "a,b"}, "--targets does not apply to an LLM"),
        ({"text_column": "post"}, "'id', 'text'"),
    ],
)
def test_a_mistake_is_refused_before_any_request(discover, llm, flags, words):
    assert_refused(discover(**flags), words)
    assert not llm.requests


def test_an_absent_server_is_reported(discover):
    with socket.socket() as bound:  # Ours, and not listening.
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        assert_refused(discover(llm_url=url, llm_retries=0), f"{url}/v1 cannot be reached")


@pytest.mark.real_weights
def test_a_real_server(discover, tmp_path):
    model, port = "HuggingFaceTB/SmolLM2-135M-Instruct", free_port()
    script = Path(__file__).parents[2] / "launch" / "llm_server.sh"
    with subprocess.Popen(["bash", script, model, str(port)]) as server:
        try:
            wait_until_healthy(server, f"http://127.0.0.1:{port}/health")
            (tmp_path / "echo.txt").write_text("Repeat this line exactly:\n{text}")
            result = discover(
                ["Target: dogs, Stance: FAVOR"],
                llm_url=f"http://127.0.0.1:{port}/v1",
                llm_model=model,
                llm_max_tokens=12,
                template=tmp_path / "echo.txt",
            )
        finally:
            server.kill()
    (row,) = result.rows
    assert "dog" in row["raw_reply"].lower(), json.dumps(row)
    assert "1 from the server" in result.err
    assert " 0 in prompts" not in result.err


def wait_until_healthy(server, url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1200):
        assert server.poll() is None
        try:
            return direct.open(url, timeout=5).close()
        except OSError:
            time.sleep(0.25)
    pytest.fail("The server did not start.")
