"""The options of `install` that say whose runs are, and which repositories are left out."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError

if TYPE_CHECKING:
    from checkrein.shims.identity.choices import Choices

Texts = list[str] | None


@dataclass
class IdentityOptions:
    attribute: Annotated[
        Texts,
        typer.Option(
            metavar="KEY=VALUE",
            help="Give every run this attribute. It is kept. `KEY=` removes it.",
        ),
    ] = None
    exclude: Annotated[
        Texts,
        typer.Option(
            metavar="FOLDER|URL", help="Record nothing in this folder or repository. It is kept."
        ),
    ] = None
    remove_exclude: Annotated[
        Texts, typer.Option(metavar="FOLDER|URL", help="Undo an earlier --exclude.")
    ] = None

    def applied_to(self, before: Choices, *, for_any_home: bool = False) -> Choices:
        """The new choices. With `for_any_home` a `~` stays, to stand for each user's home."""
        from checkrein.shims.identity.resource import MOST_CHOSEN

        attributes = before.attributes | dict(map(_attribute, self.attribute or ()))
        attributes = {name: value for name, value in attributes.items() if value}
        if len(attributes) > MOST_CHOSEN:
            raise UserError(f"--attribute: there may be {MOST_CHOSEN} at most")
        place_of = partial(_place, for_any_home=for_any_home)
        excluded = dict.fromkeys([*before.excluded, *map(place_of, self.exclude or ())])
        for given in self.remove_exclude or ():
            if (place := given if given in excluded else place_of(given)) not in excluded:
                yours = ", ".join(excluded) or "nothing"
                raise UserError(f"--remove-exclude: you have not excluded {place}, but {yours}")
            del excluded[place]
        return before.model_copy(update={"attributes": attributes, "excluded": list(excluded)})


def tell(choices: Choices) -> None:
    if pairs := [f"{name}={value}" for name, value in choices.attributes.items()]:
        print(f"Runs carry {', '.join(pairs)}.")
    if choices.excluded:
        print(f"Nothing is recorded in {', '.join(choices.excluded)}.")


def _attribute(pair: str) -> tuple[str, str]:
    from checkrein.shims.identity.resource import LONGEST_VALUE, refusal

    name, is_pair, value = (part.strip() for part in pair.partition("="))
    if not is_pair:
        raise UserError(f"--attribute takes KEY=VALUE, or `{name}=` to remove one")
    if cause := refusal(name, value or "none"):
        raise UserError(f"--attribute {name}: {cause}")
    if len(value) > LONGEST_VALUE or not value.isprintable():
        raise UserError(f"--attribute {name}: a value is one line of {LONGEST_VALUE} characters")
    if "=" in value.partition(",")[2]:
        raise UserError(f"--attribute {name}: give each attribute an --attribute of its own")
    return name, value


def _place(given: str, *, for_any_home: bool) -> str:
    """A folder's whole path, or a repository's HOST/PATH."""
    from checkrein.shims.identity.checkout import repository_name, web_address

    text = given.strip().removesuffix("/*")
    if for_any_home and text.isprintable() and text.partition("/")[0] == "~":
        return os.path.normpath(text)
    if text.isprintable() and (text.startswith(("/", ".", "~")) or (text and Path(text).is_dir())):
        return os.path.realpath(os.path.expanduser(text))  # noqa: PTH111 - that one may raise
    address = web_address(text) or web_address(f"https://{text}")
    name = repository_name(address) if address and text.isprintable() else ""
    if not (name and ("." in name.partition("/")[0] or ":" in text)):
        raise UserError(
            f"{given!r} is neither a folder nor a repository such as github.com/acme/payroll"
        )
    return name
