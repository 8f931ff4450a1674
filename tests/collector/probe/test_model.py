import http.client
import json
from contextlib import closing, contextmanager

import pytest

from checkrein.collector.probe import model
from checkrein.collector.probe.drivers.opencode import OpenCode
from checkrein.collector.probe.requests import tool_results
from checkrein.collector.probe.script import NOTHING_LEFT, SUMMARY, Script
from checkrein.collector.probe.steps import Cut, Fail, Say, shell
from checkrein.collector.probe.workspace import Workspace

ASK = {"tools": [{"name": "bash"}], "messages": [{"role": "user", "content": "Go."}]}
PATHS = ["/v1/messages?beta=true", "/v1/responses", "/v1/chat/completions"]


@pytest.fixture
def script(tmp_path):
    return Script(OpenCode(Workspace(tmp_path)), {"Count them.": [Say("Two.")]})


@pytest.fixture
def ask(script):
    with model.serving(script) as url:

        @contextmanager
        def ask(path, request=ASK, method="POST"):
            with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
                connection.request(method, path, json.dumps(request) if method == "POST" else None)
                yield connection.getresponse()

        yield ask


def streamed(response):
    lines = response.read().decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def test_anthropic_messages_streams_a_call(script, ask):
    script.load([shell("ls")])
    with ask(PATHS[0], ASK | {"stream": True}) as response:
        start, block, delta, _, end, stop = streamed(response)
    assert start["message"]["usage"]["input_tokens"] == 600  # this protocol leaves out the cached
    assert block["content_block"]["id"] == "toolu_1x0"
    assert json.loads(delta["delta"]["partial_json"]) == {"command": "ls"}
    assert (end["delta"]["stop_reason"], stop["type"]) == ("tool_use", "message_stop")


def test_responses_marks_a_reply_that_hit_the_limit(script, ask):
    script.load([Say("It begins", stop="length")])
    with ask(PATHS[1], ASK | {"stream": True}) as response:
        last = streamed(response)[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["output"][0]["content"][0]["text"] == "It begins"


def test_chat_completions_answers_whole_unless_asked_to_stream(script, ask):
    script.load([Say("Hello.")])
    with ask(PATHS[2]) as response:
        (choice,) = json.load(response)["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Hello.", "stop")


@pytest.mark.parametrize("path", PATHS)
def test_failures_come_in_order_and_then_the_answer(script, ask, path):
    script.load([Fail(429), Fail(429), Cut(), Say("Hello.")])
    for _ in range(2):
        with ask(path) as response:
            assert (response.status, response.headers["retry-after"]) == (429, "1")
    with ask(path, ASK | {"stream": True}) as response, pytest.raises(http.client.IncompleteRead):
        response.read()
    with ask(path) as response:
        assert b"Hello." in response.read()
    assert len(script.log) == 4


@pytest.mark.parametrize("method", ["GET", "POST", "CONNECT"])
def test_other_requests_are_refused_and_use_no_step(script, ask, method):
    script.load([Say("Hello.")])
    with ask("/v1/models", method=method) as response:
        assert response.status == 404
    assert script.steps == [Say("Hello.")]


def test_titles_and_sub_agents_do_not_use_the_main_steps(script):
    script.load([Say("Main.")])
    title = {"messages": ASK["messages"]}
    child = ASK | {"messages": [{"role": "user", "content": [{"text": "Count them."}]}]}
    steps = [script.take(request).step for request in (title, child, ASK, ASK)]
    assert steps == [SUMMARY, Say("Two."), Say("Main."), NOTHING_LEFT]
    assert [exchange.side for exchange in script.log] == [True, False, False, False]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": [{"tool_use_id": "c1", "content": [{"text": "out"}]}]},
        {"type": "custom_tool_call_output", "call_id": "c1", "output": "out"},
        {"role": "tool", "tool_call_id": "c1", "content": "out"},
    ],
)
def test_tool_results_are_read_in_each_protocol(message):
    assert tool_results({"messages": [*ASK["messages"], message]}) == {"c1": "out"}


def test_a_request_that_cannot_be_read_is_on_record_as_our_failure(script, ask):
    with pytest.raises(http.client.RemoteDisconnected), ask(PATHS[0], {"messages": [7]}):
        pass
    assert (script.log, len(script.errors)) == ([], 1)
