"""Asking an LLM, with the faults that a real llama-server cannot be made to show."""

import os
import signal
import threading
from email.utils import formatdate
from itertools import chain, count, repeat
from time import time

import pytest

from partialab.errors import PartialabError
from partialab.machines import dispatch, llm_options
from partialab.machines.protocol import Task
from tests.llama import completion, failure, text_of
from tests.machines.llm_tasks import SCHEMA, Messages, answers, jobs, llm


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_WAIT", 0.0001)


def replying(server, *replies):
    """Give these replies in turn, and then the last for ever."""
    rest = chain(replies, repeat(replies[-1]))
    server.respond = lambda request: next(rest)


def outcomes(found):
    return [answer.outcome for answer in found]


def test_runs_share_a_request_and_its_bill(mock_llm):
    soup = {"text": "Soup", "occurrence": 1, "label": "food"}
    replying(mock_llm, completion([soup], [], "Sorry.", tokens=(100, 10, 132)))
    found = answers(llm(mock_llm.url, runs=3, price=[2, 8]))
    (request,) = mock_llm.requests
    assert (request["n"], request["temperature"], request["max_tokens"]) == (3, 0.8, 1024)
    assert [(a.run, a.outcome, a.annotation and len(a.annotation.spans)) for a in found] == [
        ("run-1", "label", 1),
        ("run-2", "label", 0),
        ("run-3", "invalid", None),
    ]
    assert sum(a.input_tokens for a in found) == 100
    assert sum(a.output_tokens for a in found) == 32
    assert sum(a.price for a in found) == pytest.approx((200 + 256) / 1e6)


def test_a_server_that_ignores_n_is_asked_for_each_run(mock_llm):
    replying(mock_llm, completion([]))
    found = answers(llm(mock_llm.url, runs=3), 2)
    assert len({(a.sentence.text, a.run) for a in found}) == len(found) == 6
    assert [request.get("n") for request in mock_llm.requests] == [3, *[None] * 5]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("temperature", "Unsupported value: 'temperature' does not support 0.8 with this model."),
        ("response_format", "This response_format type is unavailable now"),
        ("response_format", "Bad request."),
        ("n", "'n' : number must be at most 1"),
        ("system", "System role not supported"),
    ],
)
def test_it_goes_on_without_what_the_server_refuses(mock_llm, part, message):
    def has_it(request):
        return part in request or request["messages"][0]["role"] == part

    usual = mock_llm.respond
    mock_llm.respond = lambda request: failure(400, message) if has_it(request) else usual(request)
    assert outcomes(answers(llm(mock_llm.url, runs=2), 3)) == ["label"] * 6
    assert sum(map(has_it, mock_llm.requests)) == 1 + (message == "Bad request.")
    last = mock_llm.requests[-1]
    assert last.get("max_tokens", last.get("max_completion_tokens")) == 1024
    assert '"enum"' in last["messages"][0]["content"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (completion({"message": {"content": None, "refusal": "I can't."}}), "refused"),
        (completion({"finish_reason": "content_filter", "message": None}), "refused"),
        (failure(400, "The prompt was filtered.", "content_filter"), "refused"),
        (completion({"finish_reason": "length", "message": {"content": "[]"}}), "cut-off"),
        (completion({"finish_reason": "stop", "message": {"content": None}}), "invalid"),
        (completion(), "invalid"),
        (failure(400, "Too many.", "context_length_exceeded"), "too-long"),
        (completion([], tokens=(2048, 5)), "too-long"),
    ],
)
def test_a_failed_answer_is_counted_and_says_nothing(mock_llm, reply, outcome):
    replying(mock_llm, reply)
    (answer,) = answers(llm(mock_llm.url), ["soup " * 3000])
    assert (answer.outcome, answer.annotation) == (outcome, None)


def test_a_run_stops_when_every_answer_fails(mock_llm):
    replying(mock_llm, completion({"finish_reason": "length"}))
    with pytest.raises(PartialabError, match=r"50 failed answers.*Raise max_tokens"):
        answers(llm(mock_llm.url), 100, into=(found := []))
    assert 50 <= len(found) == len(mock_llm.requests) < 60


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (failure(401, "Incorrect key: sk-sec***"), "refuses the key in MY_KEY"),
        (failure(403, "sk-secret may not.\x1b[2J"), r"\[key\] may not.\[2J"),
        (failure(429, "Check your plan.", "insufficient_quota"), "account is empty"),
        (failure(402), "account is empty"),
        (failure(404, "No.", "model_not_found"), "does not have the model 'm'"),
        (failure(429, retry_after=7200), "Try again in 120 minutes"),
        (failure(429, retry_after=formatdate(time() + 10**6, usegmt=True)), r"16,\d+ minutes"),
        ((200, "Welcome!", {}), "OpenAI's format"),
        ((307, "", {"Location": "/elsewhere"}), "HTTP 307"),
    ],
)
def test_a_fault_that_will_not_pass_stops_at_once(mock_llm, monkeypatch, reply, message):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    replying(mock_llm, reply)
    with pytest.raises(PartialabError, match=message) as error:
        answers(llm(mock_llm.url, key_env="MY_KEY"), 20)
    assert len(mock_llm.requests) == 1
    assert "sk-sec" not in str(error.value)


def test_a_server_that_is_not_running_stops_at_once(mock_llm):
    mock_llm.shutdown()
    mock_llm.server_close()
    with pytest.raises(PartialabError, match="cannot be reached"):
        answers(llm(mock_llm.url), 20)


def test_passing_faults_are_retried_and_lasting_ones_are_not(mock_llm):
    faults = failure(429, retry_after=0), failure(503), None, (200, {"error": "Busy."}, {})
    replying(mock_llm, *faults, completion([]), failure(500, "Out of order."))
    assert outcomes(answers(llm(mock_llm.url))) == ["label"]
    with pytest.raises(PartialabError, match="HTTP 500: Out of order"):
        answers(llm(mock_llm.url, concurrency=2), 100)
    assert len(mock_llm.requests) <= 5 + 3 * dispatch.ATTEMPTS


def test_nothing_is_sent_until_the_servers_wait_is_over(mock_llm, monkeypatch):
    clock, sent = count(), []
    monkeypatch.setattr(dispatch, "monotonic", lambda: 10 * next(clock))
    replies = chain([failure(429, retry_after=200)], repeat(completion([])))
    mock_llm.respond = lambda request: sent.append(dispatch.monotonic()) or next(replies)
    assert outcomes(answers(llm(mock_llm.url), 2)) == ["label"] * 2
    assert sent[1] - sent[0] >= 200


def test_one_sentence_that_breaks_the_server_does_not_block_the_rest(mock_llm, monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_WAIT", 0.002)
    mock_llm.respond = lambda request: failure(500) if text_of(request) == "a" else completion([])
    found = answers(llm(mock_llm.url), "abc")
    assert {a.sentence.text: a.outcome for a in found} == dict(a="invalid", b="label", c="label")  # noqa: C408


def test_openais_variables_and_proxies_are_not_used_for_a_local_server(mock_llm, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret\nAuthorization: secret")
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "unusable://")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    answers(llm(mock_llm.url))
    answers(llm(mock_llm.url, key_env="OPENAI_API_KEY"))
    without, named = (dict(headers) for headers in mock_llm.headers)
    assert "secret" not in str(without)
    assert named == without | {"Authorization": "Bearer secret"}


@pytest.mark.parametrize("stop", [PartialabError, KeyboardInterrupt])
def test_answers_in_flight_still_come_after_a_stop(mock_llm, stop):
    together, stopped = threading.Barrier(3), threading.Event()

    def respond(request):
        if (number := int(text_of(request).split()[1])) >= 5:
            together.wait(60)
            if number == 5 and stop is PartialabError:
                return failure(402)
            if number == 5:
                os.kill(os.getpid(), signal.SIGINT)
            stopped.wait(60)
        return completion([])

    mock_llm.respond = respond
    log = Messages()
    log.note = lambda message: stopped.set()
    machine = llm(mock_llm.url, Task(schema=SCHEMA, progress=log), concurrency=3)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(stop):
        answers(machine, 20, into=(found := []))
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert len(mock_llm.requests) == 8
    assert len(found) == 8 - (stop is PartialabError)


@pytest.mark.parametrize("fault", [None, "hangs up", "has no usage"])
@pytest.mark.parametrize("limit", [0.05, 0.2])
def test_the_limit_holds_against_the_dearest_possible_bills(mock_llm, limit, fault):
    bills, numbers = [], count()

    def respond(request):
        read = sum(len(message["content"].encode()) for message in request["messages"])
        tokens = read * request["n"], request["max_tokens"] * request["n"]
        bills.append((tokens[0] + 4 * tokens[1]) / 1e6)
        if fault == "hangs up" and next(numbers) % 3 == 1:
            return None
        return completion([], [], tokens=None if fault == "has no usage" else tokens)

    mock_llm.respond = respond
    found = answers(
        llm(mock_llm.url, price=[1, 4], runs=2), ["汤" * n for n in range(1, 99)], limit
    )
    assert limit / 2 < sum(bills) <= limit
    assert 0 < sum(answer.price for answer in found) <= limit


def test_reserves_are_released_so_that_most_of_the_limit_is_used(mock_llm):
    replying(mock_llm, completion([], tokens=(500, 0)))
    found = answers(llm(mock_llm.url, price=[1, 0]), 100, 0.02)
    assert 0.017 < sum(answer.price for answer in found) <= 0.02


def test_a_limit_below_one_request_sends_nothing_and_says_why(mock_llm):
    machine = llm(mock_llm.url, Task(schema=SCHEMA, progress=(log := Messages())), price=[1, 4])
    assert answers(machine, 5, 0.001) == mock_llm.requests == []
    assert "could cost up to" in log.said[0]


def test_a_server_that_bills_beyond_the_token_limit_is_reported(mock_llm):
    replying(mock_llm, completion([], tokens=(100, 300_000)))
    machine = llm(mock_llm.url, Task(schema=SCHEMA, progress=(log := Messages())), price=[0, 1])
    assert len(answers(machine, 20, 1.0)) == 3
    assert "billed more tokens" in log.said[0]


def test_nothing_more_is_sent_while_a_batch_is_being_stored(mock_llm):
    machine = llm(mock_llm.url)
    batches = machine.label(jobs(machine, 20), None)
    next(batches)
    batches.close()
    assert len(mock_llm.requests) == 1


def test_openai_gets_its_own_variables_and_the_newer_token_limit(mock_llm, monkeypatch):
    monkeypatch.setattr(llm_options, "OPENAI", mock_llm.url)
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "team")
    answers(llm(mock_llm.url))
    (headers,), (request,) = mock_llm.headers, mock_llm.requests
    assert (headers["Authorization"], headers["OpenAI-Organization"]) == ("Bearer secret", "team")
    assert (request["max_completion_tokens"], request["temperature"]) == (1024, 0)
    assert not {"n", "max_tokens"} & request.keys()
