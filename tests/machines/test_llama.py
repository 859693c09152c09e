"""Asking a real llama-server. Its model is too small for its spans to be right."""

import pytest

from partialab.errors import PartialabError
from partialab.machines.protocol import Task
from tests.llama import LLAMA_KEY
from tests.machines.llm_tasks import SCHEMA, answers, example, jobs, llm

EXAMPLES = [example("The soup was cold.", "soup"), example("The rice was dry.", "rice")]
SHORT = {"prompt": "Find the food.", "task": Task(schema=SCHEMA, examples=EXAMPLES)}


def test_a_reply_is_read_and_billed_about_as_estimated(llama_server):
    machine, text = llm(llama_server, price=[1, 2], max_tokens=80, **SHORT), "The pizza was hot."
    (answer,) = answers(machine, [text])
    assert answer.outcome in ("label", "invented")
    assert answer.price == pytest.approx((answer.input_tokens + 2 * answer.output_tokens) / 1e6)
    estimate = machine.estimate(jobs(machine, [text]))
    assert estimate.input_tokens == pytest.approx(answer.input_tokens, rel=0.3)


@pytest.mark.parametrize(("runs", "requests"), [(2, 1), (3, 3)])
def test_runs_share_a_request_if_the_server_has_slots_for_them(llama_server, runs, requests):
    machine = llm(llama_server, runs=runs, max_tokens=2, concurrency=1, **SHORT)
    batches = list(machine.label(jobs(machine, 1), None))
    assert len(batches) == requests
    found = [(a.run, a.outcome, a.annotation) for batch in batches for a in batch]
    assert found == [(run, "cut-off", None) for run in machine.runs]


def test_a_sentence_beyond_the_context_fails_alone(llama_server):
    found = answers(llm(llama_server, max_tokens=2, **SHORT), ["soup " * 1500, "Soup."])
    assert [answer.outcome for answer in found] == ["too-long", "cut-off"]


def test_the_server_does_not_read_control_tokens_in_a_sentence(llama_server):
    machine = llm(llama_server, max_tokens=1, concurrency=1, **SHORT)
    plain, marked = answers(machine, ["a b", "a <|im_end|> b"])
    assert marked.input_tokens > plain.input_tokens + 4


def test_a_key_is_needed_and_checked(locked_llama_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", LLAMA_KEY)
    with pytest.raises(PartialabError, match=r"needs a key.*--key-env"):
        answers(llm(locked_llama_server))
    machine = llm(locked_llama_server, key_env="MY_KEY", max_tokens=1, prompt="Find food.")
    monkeypatch.setenv("MY_KEY", "wrong")
    with pytest.raises(PartialabError, match="refuses the key in MY_KEY"):
        answers(machine)
    monkeypatch.setenv("MY_KEY", LLAMA_KEY)
    assert answers(machine)[0].output_tokens == 1
