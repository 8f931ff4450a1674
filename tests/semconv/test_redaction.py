import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.semconv.otlp import read_attributes, write_attributes
from checkrein.semconv.redaction import PLACEHOLDER, Redactor
from tests.otlp_samples import GITHUB_TOKEN, logs, metrics, records, traces

REGISTERED = 'tango/ü "x" 42&more'
redactor = Redactor(b"key", {"db": REGISTERED})
RANDOM = "Zx9Qm2Lp7Rt4Vw8Yb3Nc6Hd1Fg5Jk0Sa"
KEY_START = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{RANDOM}/+{RANDOM}\n{RANDOM}=="
PRIVATE_KEY = KEY_START + "\n-----END RSA PRIVATE KEY-----"

# The text around the secret, the secret, and its kind.
SECRETS = [
    ("%s", GITHUB_TOKEN, "github-token"),
    ("GITHUB_TOKEN=%s\n", GITHUB_TOKEN, "github-token"),
    ("\x1b[32m%s\x1b[0m", GITHUB_TOKEN, "github-token"),
    ("one\n%s\ntwo", f"github_pat_{RANDOM}", "github-token"),
    ("é😀%s", f"sk-ant-api03-{RANDOM}", "anthropic-key"),
    ("key\t%s.", f"sk-proj-{RANDOM}", "api-key"),
    ("%s", f"glpat-{RANDOM}", "gitlab-token"),
    ("%s", f"xoxb-123-{RANDOM}", "slack-token"),
    ("id %s", "AKIA" + "IOSFODNN7EXAMPLE", "aws-key-id"),
    ("?key=%s&q=1", f"AIza{RANDOM}abc", "google-key"),
    ("%s", f"rk_live_{RANDOM}", "stripe-key"),
    ("%s", f"npm_{RANDOM}abcd", "npm-token"),
    ("%s", f"pypi-AgE{RANDOM * 2}", "pypi-token"),
    ("%s", f"hf_{RANDOM}", "huggingface-token"),
    ("%s", f"whsec_{RANDOM}", "webhook-secret"),
    ("https://hooks.slack.com/services/%s", f"T01/B02/{RANDOM}", "webhook-secret"),
    ("Bearer %s", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", "jwt"),
    ("$ cat id\n%s\n$", PRIVATE_KEY, "private-key"),
    ("%s\n(output cut)", KEY_START, "private-key"),
    ("curl -H 'Authorization: Basic %s' x", "dXNlcjpwYXNz", "secret"),
    ('{"authorization":"Bearer %s"}', "opaque-value", "secret"),
    ("sent bearer %s", RANDOM, "secret"),
    ("postgres://app:%s@db:5432/x", "p@ssé", "secret"),
    ("PASSWORD=%s", "my_secret", "secret"),
    ("redis://:%s@cache", "hunter", "secret"),
    ("export DB_PASSWORD=%s; run", "swordfish", "secret"),
    ('PASSWORD="%s"', "it's two words é", "secret"),
    ("aws_secret_access_key = %s", f"{RANDOM}/K7+x", "secret"),
    ("db:\n  password: %s\n", "hunter22", "secret"),
    ("connect(password='%s')", "swordfish", "secret"),
    ('{"apiKey": "%s", "n": 1}', "swordfish", "secret"),
    ("/cb?access_token=%s&x=1", RANDOM, "secret"),
    ("use %s now", REGISTERED, "registered.db"),
]
INNOCENT = [
    "password = os.environ['DB_PASSWORD']",
    "password = getpass.getpass()",
    "def login(password: str, token: Optional[str], secret: Uint8Array): ...",
    "client = Client(api_key=api_key, token=self.oauth2.token, secret=secret2)",
    "token = base64url(data)",
    'input("Password: ").strip(); print("token=" + token + "!")',
    'url = "token="+access_token1+"&"',
    '{"password": "Enter your password", "secret": "The signing secret"}',
    '{"token": "identifier", "eos_token": "<|endoftext|>", "api_key": null}',
    '{"input_tokens": 1234567, "cost_per_token": 0.0000015, "token": 12345678901234}',
    '["password=",12345678,"x"]',
    '{"password": 12345678, "authorization": 12345678901234567}',
    "MAX_TOKENS=100000 TOKEN=1000000 PASSWORD=$PASSWORD API_KEY=${KEY} SECRET=/run/secrets/a",
    'api_key = "OPENAI_API_KEY"',
    "Authorization: Bearer $TOKEN or Authorization: Bearer YOUR_API_KEY, the bearer instrument",
    "postgres://app:${PASSWORD}@db http://host:8080/a@b ssh://git@host:22",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b sha256:" + "ab12" * 16,
    f"task-{RANDOM} sk-learn-is-a-machine-learning-library toolu_01{RANDOM}",
    "if line == '-----BEGIN PRIVATE KEY-----': end = '-----END PRIVATE KEY-----'",
    "C:\\new\\token\\",
]


@pytest.mark.parametrize(("around", "secret", "kind"), SECRETS)
def test_only_the_secret_is_replaced(around, secret, kind):
    redacted = redactor.text(around % secret)
    found = PLACEHOLDER.search(redacted)
    assert found["kind"] == kind
    assert redacted == around % found[0]
    assert redactor.text(redacted) == redacted


@pytest.mark.parametrize("text", INNOCENT)
def test_ordinary_text_survives(text):
    assert redactor.text(text) == text
    assert redactor.text(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize("text", [around % secret for around, secret, _ in SECRETS])
def test_escaping_changes_nothing(text):
    expected = redactor.text(text)
    once = json.dumps({"output": text})
    assert json.loads(redactor.text(once)) == {"output": expected}
    assert json.loads(redactor.text(once.replace("/", "\\/"))) == {"output": expected}
    assert json.loads(json.loads(redactor.text(json.dumps(once)))) == {"output": expected}


FRAGMENTS = [
    *"\"'\\\n\t :=,@[]{}né😀",
    *("PASSWORD", "password", "token", "Authorization: ", "Bearer ", "://", "hunter22"),
    *("PASSWORD=", '"secret": "', RANDOM, GITHUB_TOKEN, REGISTERED, KEY_START, PRIVATE_KEY),
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_json_stays_valid_and_equal_to_the_plain_text(first, second):
    expected = [redactor.text(first), 1234567, redactor.text(second)]
    assert json.loads(redactor.text(json.dumps([first, 1234567, second]))) == expected


@settings(max_examples=200)
@given(TEXTS)
def test_redacting_twice_changes_nothing(text):
    once = redactor.text(text)
    assert redactor.text(once) == once


def test_placeholders_depend_on_the_key_and_the_secret_only():
    def placeholder(key, text):
        return PLACEHOLDER.search(Redactor(key).text(text))[0]

    first = placeholder(b"a", "PASSWORD=hunter22")
    assert first == placeholder(b"a", "mysql://root:hunter22@db")
    assert first != placeholder(b"a", "PASSWORD=hunter23")
    assert first != placeholder(b"b", "PASSWORD=hunter22")


def test_a_registered_secret_is_found_in_its_encodings():
    expected = redactor.text(REGISTERED)
    assert redactor.text(base64.b64encode(REGISTERED.encode()).decode()) == expected
    assert redactor.text(quote(REGISTERED, safe="")) == expected
    for user in ("a", "ab", "abc"):
        assert expected in redactor.text(
            base64.b64encode(f"{user}:{REGISTERED}\n".encode()).decode()
        )
    assert "ango" not in redactor.text(f"DOMAIN\\{REGISTERED}")


def test_a_registered_secret_never_matches_inside_a_placeholder():
    own = Redactor(b"key", {"github_token": "redacted"})
    once = own.text("redacted")
    assert PLACEHOLDER.fullmatch(once)
    assert own.text(once) == once


@pytest.mark.parametrize("secrets", [{"short": "abc"}, {"bad name": "long enough"}])
def test_unusable_registered_secrets_are_refused(secrets):
    with pytest.raises(ValueError, match="must"):
        Redactor(b"key", secrets)


@pytest.mark.parametrize(
    "unit",
    ["\\", "token=", "token: a.", "-eyJ.eyJ", "://a:", "sk-", "Bearer ", KEY_START[:32], "a_"],
)
def test_repetitive_text_is_got_through(unit):
    """At this length, a quadratic pattern would not finish."""
    text = "password=" + unit * (100_000 // len(unit)) + f" ://a:b@ {GITHUB_TOKEN}"
    assert GITHUB_TOKEN not in redactor.text(text)


def test_every_string_of_an_export_is_redacted():
    nested = {GITHUB_TOKEN: [{"deep": GITHUB_TOKEN}], "raw": b"\xff " + GITHUB_TOKEN.encode()}
    spans, points = traces(GITHUB_TOKEN, attributes=nested), metrics(1)
    span = records(spans)[0]
    span.status.message = span.trace_state = GITHUB_TOKEN
    span.events.add(name=GITHUB_TOKEN, attributes=write_attributes(nested))
    span.links.add(attributes=write_attributes(nested))
    spans.resource_spans[0].resource.attributes.extend(write_attributes(nested))
    spans.resource_spans[0].scope_spans[0].scope.name = GITHUB_TOKEN
    records(points)[0].attributes.extend(write_attributes(nested))
    for export in (spans, logs(GITHUB_TOKEN), points):
        planted = export.SerializeToString().count(GITHUB_TOKEN.encode())
        redactor.export(export)
        assert export.SerializeToString().count(redactor.text(GITHUB_TOKEN).encode()) == planted


def test_attribute_keys_mark_secrets_as_they_do_in_json():
    secret = {
        "db.password": "swordfish",
        "http.request.header.authorization": ["Bearer opaque-value"],
        "arguments": {"api_key": "swordfish"},
    }
    innocent = {
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.token.type": "cache_read",
        "checkrein.invocation.token": RANDOM,
        "token": "",
    }
    export = traces("a", attributes=secret | innocent)
    redactor.export(export)
    attributes = read_attributes(records(export)[0].attributes)
    assert attributes == json.loads(redactor.text(json.dumps(secret))) | innocent
    assert len(PLACEHOLDER.findall(json.dumps(attributes))) == 3
