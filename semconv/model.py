"""The base of events and results: declared and validated with pydantic, held as msgspec structs.

Every span becomes one of these, and is read hundreds of times. A struct is five times as quick to
make, read and store as a pydantic model, and a third of its size. So each class statement gives
both: the struct, and a pydantic model behind it. That model has the last word on any value that is
not plainly right, and gives the error messages and the JSON Schema.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import msgspec
from msgspec import structs
from pydantic import BaseModel, FailFast, GetCoreSchemaHandler
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, PydanticUndefined, core_schema

_Kind = TypeVar("_Kind", bound="type[Model]")


class _Declaration(BaseModel, defer_build=True):
    pass


class _Meta(msgspec.StructMeta):
    def __new__(
        mcs, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any
    ) -> _Meta:
        own = body.get("__annotations__", {})
        parent: Any = getattr(bases[0], "declaration", _Declaration)
        shared = {*own, "__annotations__", "__module__", "__qualname__", "__doc__"} & body.keys()
        declaration: Any = type(parent)(name, (parent,), {key: body[key] for key in shared})
        fields = declaration.model_fields
        for key in fields.keys() & own.keys():
            if str(own[key]).startswith("list["):  # or a million wrong items make a million errors
                fields[key].metadata.append(FailFast())
        body = {key: value for key, value in body.items() if key not in fields}
        body |= {key: fields[key].default for key in fields.keys() & own.keys()}
        body = {key: value for key, value in body.items() if value is not PydanticUndefined}
        if "kind" in own:  # msgspec keeps a tag on the class
            body["__annotations__"] = {key: own[key] for key in own if key != "kind"}
            options |= {"tag_field": "kind", "tag": body.get("kind")}
        body |= {"declaration": declaration, "model_fields": fields}
        return super().__new__(mcs, name, bases, body, kw_only=True, **options)

    def __call__(cls: Any, /, **fields: Any) -> Any:
        return cls.model_validate(fields)


@dataclass_transform(kw_only_default=True)
class Model(msgspec.Struct, metaclass=_Meta, omit_defaults=True, gc=False):
    """Its methods do what pydantic's of the same names do."""

    declaration: ClassVar[type[BaseModel]]
    model_fields: ClassVar[dict[str, FieldInfo]]

    @classmethod
    def model_validate(cls, fields: Any) -> Self:
        try:
            return msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError):
            pass
        return cls._of(cls.declaration.model_validate(fields))

    @classmethod
    def model_validate_json(cls, text: str | bytes) -> Self:
        return cls._of(cls.declaration.model_validate_json(text))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return structs.replace(deepcopy(self) if deep else self, **(update or {}))

    def model_dump(self, **options: Any) -> dict[str, Any]:
        return self._declared().model_dump(**options)

    def model_dump_json(self, **options: Any) -> str:
        return self._declared().model_dump_json(**options)

    def __deepcopy__(self, seen: dict[int, Any]) -> Self:
        return structs.replace(self, **deepcopy(given(self), seen))

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        # So that it can be a field of a pydantic model.

        def read(value: Any, validate: Callable[[Any], BaseModel]) -> Model:
            return value if isinstance(value, cls) else cls._of(validate(value))

        def write(value: Any, serialize: Callable[[Any], Any]) -> Any:
            return serialize(value._declared() if isinstance(value, cls) else value)

        schema = handler.generate_schema(cls.declaration)
        writer = core_schema.wrap_serializer_function_ser_schema(write, schema=schema)
        return core_schema.no_info_wrap_validator_function(read, schema, serialization=writer)

    @classmethod
    def _of(cls, valid: BaseModel) -> Self:
        return msgspec.convert(vars(valid), cls)

    def _declared(self) -> BaseModel:
        return self.declaration.model_construct(**structs.asdict(self))


def unvalidated(kind: _Kind) -> _Kind:
    """Its constructor without the validation, for values that come from valid models."""
    return cast("_Kind", partial(msgspec.StructMeta.__call__, kind))


def given(model: Model) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in structs.asdict(model).items() if value is not None}
