"""A small harness with a fault, recorded with Checkrein's SDK.

    checkrein run -- python examples/in_house_harness.py
    checkrein run -- python examples/in_house_harness.py --fixed

The harness appends its own state as an assistant message after the user's question. The model
takes that for its own words, and continues it instead of answering.
"""

import sys

from checkrein.shims.sdk import Harness

QUESTION = "What is the capital of Australia?"
STATE = "Current state: 3 tickets are open, the oldest is OPS-4417, and no deployment is running."

harness = Harness("helpdesk", "1.0")


def model(messages: list[dict[str, str]]) -> str:
    """Stands in for a provider, so that the example needs no key."""
    if messages[-1]["role"] == "assistant":
        return "Next I will look at the oldest ticket."
    return "Canberra."


def main(*, fixed: bool) -> None:
    question = {"role": "user", "content": QUESTION}
    if fixed:
        messages = [{"role": "system", "content": STATE}, question]
    else:
        messages = [question, {"role": "assistant", "content": STATE}]

    with harness.run(QUESTION, interactive=False) as run:
        with run.model_call("stand-in", messages) as call:
            answer = model(messages)
            call.reply(answer, finish_reason="stop")
        print(answer)

    run.evaluation("answers-the-question", passed="Canberra" in answer)


if __name__ == "__main__":
    main(fixed="--fixed" in sys.argv)
