"""A struct takes, refuses and gives what its pydantic declaration does."""

import pytest
from pydantic import BaseModel, Field, ValidationError

from checkrein.semconv.model import Model, given


class Call(Model):
    name: str
    tokens: int | None = Field(None, description="How many it cost.")
    arguments: dict[str, list[str]] | None = None


@pytest.mark.parametrize("tokens", [3, "3", 3.0, True, None])
def test_values_are_read_as_pydantic_reads_them(tokens):
    fields = {"name": "ls", "tokens": tokens}
    assert repr(Call(**fields).model_dump()) == repr(Call.declaration(**fields).model_dump())


@pytest.mark.parametrize("fields", [{}, {"name": 1}, {"name": "ls", "tokens": 1.5}])
def test_a_wrong_value_gets_the_error_of_pydantic(fields):
    with pytest.raises(ValidationError, match="1 validation error for Call"):
        Call(**fields)


def test_a_deep_copy_shares_nothing():
    call = Call(name="ls", arguments={"paths": ["a"]})
    call.model_copy(deep=True).arguments["paths"].append("b")
    assert given(call) == {"name": "ls", "arguments": {"paths": ["a"]}}


def test_it_can_be_a_field_of_a_pydantic_model():
    class Answer(BaseModel):
        calls: list[Call]

    answer = Answer(calls=[Call(name="ls"), {"name": "cat", "tokens": "2"}])
    assert answer.calls == [Call(name="ls"), Call(name="cat", tokens=2)]
    assert Answer.model_validate_json(answer.model_dump_json()) == answer
