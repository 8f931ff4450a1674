"""`install --attribute` and `--exclude`, as people type them."""

from pathlib import Path

import pytest

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.identity_options import IdentityOptions
from checkrein.shims.identity.choices import Choices


def test_each_way_to_name_a_place_is_one_entry(monkeypatch):
    (Path.home() / "pay").mkdir()
    monkeypatch.chdir(Path.home())
    folders = ["pay", "./pay/", "~/pay"]
    urls = [
        "git@Example.com:Acme/Pay.git",
        "https://t@example.com/acme/pay",
        "example.com/acme/pay/*",
    ]
    assert IdentityOptions(exclude=folders + urls).applied_to(Choices()).excluded == [
        str(Path.home() / "pay"),
        "example.com/acme/pay",
    ]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((["team"], None, None), "KEY=VALUE"),
        ((["a=1,b=2"], None, None), "of its own"),
        ((["service.name=x"], None, None), "Checkrein sets"),
        ((["my team=x"], None, None), "a name has"),
        ((None, ["acme/pay"], None), "neither a folder nor a repository"),
        ((None, [""], None), "neither a folder nor a repository"),
        ((None, None, ["/srv"]), "you have not excluded /srv"),
    ],
)
def test_a_mistake_is_named(given, cause):
    with pytest.raises(UserError, match=cause):
        IdentityOptions(*given).applied_to(Choices())
