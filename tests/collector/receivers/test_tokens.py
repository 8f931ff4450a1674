"""Named tokens, from the configuration to what the journal holds."""

import json

import grpc
import pytest
from aiohttp import request

from checkrein.collector.base.errors import UserError
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.service.config_loader import load_config
from checkrein.semconv.otlp.values import EXPORTS, write_attributes
from checkrein.shims.home import Home
from tests.collector.receivers.test_grpc import export
from tests.support.otlp_samples import traces

SECRET = "made-up-secret"
LOOKS_SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def access(tmp_path, monkeypatch):
    def of(*tokens, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        (path := tmp_path / "config.yaml").write_text(json.dumps({"tokens": tokens}))
        return Access.of(load_config(Home(tmp_path), path))

    return of


def token(name="laptops", rights=("send",), **fields):
    return {"name": name, "token": SECRET, "rights": rights} | fields


async def over_http(ingester, tokens, secret, body):
    headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/x-protobuf"}
    async with (
        serve_http(ingester, "127.0.0.1", 0, Access(tokens)) as port,
        request("POST", f"http://127.0.0.1:{port}/v1/traces", data=body, headers=headers) as answer,
    ):
        return answer.status == 200


async def over_grpc(ingester, tokens, secret, body):
    async with serve_grpc(ingester, "127.0.0.1", 0, Access(tokens)) as port:
        try:
            return bool(
                [await export(port, body, metadata=[("authorization", f"Bearer {secret}")])]
            )
        except grpc.aio.AioRpcError as error:
            return error.code() != grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("send", [over_http, over_grpc])
async def test_a_sender_carries_its_stamps_whatever_it_claims(access, ingester, journal, send):
    pinned = {"team": "a", "key": LOOKS_SECRET}
    tokens = access(
        token(attributes=pinned),
        token(token="next", attributes=pinned),
        token("reader", ["read", "triage"], token="reads"),
        CHECKREIN_TOKEN="unnamed",
    ).tokens
    claims = traces("a")
    own = claims.resource_spans[0].resource.attributes
    del own[:]
    own.extend([*write_attributes({"team": "b", "checkrein.token.name": "other"})] * 2)
    body = claims.SerializeToString()
    secrets = [SECRET, "next", "unnamed", "reads", "wrong"]
    assert [one for one in secrets if await send(ingester, tokens, one, body)] == secrets[:3]
    stored = (EXPORTS["traces"].FromString(entry.body) for entry in journal.read(0))
    resources = [export.resource_spans[0].resource.attributes for export in stored]
    stamped = [*pinned.items(), ("checkrein.token.name", "laptops")]
    found = [[(one.key, one.value.string_value) for one in resource] for resource in resources]
    assert found == [stamped, stamped, [("team", "b")] * 2]


def test_secrets_come_from_the_environment_or_a_file_and_show_nowhere(access, tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbffrom-a-file\r\n")
    made = access(
        token(token="${CHECKREIN_TOKEN}"),
        {"name": "people", "token_file": "secret", "rights": "read"},
        CHECKREIN_TOKEN=SECRET,
        CHECKREIN_READ_TOKEN="reads",
    )
    holders = [made.tokens.holder_of(one) for one in (SECRET, "from-a-file", "reads")]
    found = [(one.name, *one.rights) for one in holders]
    assert found == [("laptops", "send"), ("people", "read"), (None, "read")]
    assert SECRET not in repr([made, vars(made.tokens)])


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([token(token="${NO_SUCH_VARIABLE}")], "NO_SUCH_VARIABLE is not set"),
        ([token(token=f"${SECRET}")], "write a variable as"),
        ([token(token=" ")], "one line of text"),
        ([token(token=None, token_file=SECRET)], "cannot read its token_file"),
        ([token(token_file="a")], "either `token` or `token_file`"),
        ([token(token=[SECRET])], "should be text"),
        ([token(rights=["write"])], "'send', 'read' or 'triage'"),
        ([token(rights=[])], "at least 1"),
        ([token(), token("other")], "`laptops` and `other` have the same secret"),
        ([token(), token(token="b", attributes={"a": "b"})], "must pin the same attributes"),
        ([token(attributes={"checkrein.token.name": "a"})], "cannot be pinned"),
        ([token(attributes={"team": "x" * 120})], "119 bytes"),
    ],
)
def test_a_mistake_is_named_without_the_secret(access, tokens, message):
    with pytest.raises(UserError, match=message) as raised:
        access(*tokens)
    assert SECRET not in str(raised.value)
