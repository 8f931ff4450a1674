"""Messages that an older instrumentation flattened into attributes."""

from checkrein.semconv.dialects import events_of
from tests.support.otlp_samples import traces


def test_messages_and_calls_follow_their_numbers_whatever_the_order_of_attributes():
    carried = {"gen_ai.operation.name": "chat", "gen_ai.completion.0.role": "assistant"}
    for number in range(11):
        carried[f"gen_ai.prompt.{number}.role"] = "user"
        carried[f"gen_ai.prompt.{number}.content"] = str(number)
        carried[f"gen_ai.completion.0.tool_calls.{number}.id"] = str(number)
    [request] = events_of(traces("chat", attributes=dict(sorted(carried.items()))))
    numbers = list(map(str, range(11)))
    assert [message.text for message in request.input] == numbers
    assert [part.id for part in request.output[0].parts] == numbers
