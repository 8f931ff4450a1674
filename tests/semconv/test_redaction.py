import base64
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.semconv.otlp.values import read_attributes, write_attributes
from checkrein.semconv.redaction.formats import FORMATS
from checkrein.semconv.redaction.redactor import PLACEHOLDER, Redactor
from checkrein.semconv.redaction.registered import Fingerprint
from tests.support.otlp_samples import GITHUB_TOKEN, logs, metrics, records, traces
from tests.support.stories import Story, judged

REGISTERED = 'tango/ü "x" 42&more'
redactor = Redactor(b"key", {"db": REGISTERED})
by_fingerprint = Redactor(b"key", fingerprints=[Fingerprint.of(b"key", "db", REGISTERED)])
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
    ("A=1\nDB_PASSWORD=%s\nB=2", "p&s(s;w0rd!", "secret"),
    ("POSTGRES_PASSWORD: %s\n", "swordfish", "secret"),
    ("/db?user=app&password=%s", "swordfish", "secret"),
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
    "def sign(private_key: ed25519.Ed25519PrivateKey): the --username and --password options",
    "--- PASS: TestLogin2 (0.00s)\nPWD=/Users/dev/app OLDPWD=/home/dev SSH_AUTH_SOCK=agent.1234",
    "cache_key = '3f786850e387550fdab836ed7e6dc881de23001b'; key: 3f786850e387550fdab836ed7e6dc",
    'STORAGE_KEY = "user-settings"; <Row key="item-12" /> {"key": "getUserSettingsForPage"}',
    "TOKEN_URL=https://id.example.com/token PASSWORD_FILE=secrets.txt API_KEY_HEADER=X-Api-Key",
    'passwordLabel = "Password"; author = "Zoe2000x1y"; monkey=Zx9Qm2Lp7Rt4 bypass=Zx9Qm2Lp7Rt4',
    'for name in ("API_KEY", "OTHER_NAME"): fields = ["password", "username"]',
    "docker login --password-stdin registry.internal; use --token instead; --api-key API_KEY",
    "mysql -u root -p application; mkdir -p build/out; docker run -u 1000:1000000 -p 8080:80",
    "git clone https://git@example.com/a.git; token: str | None = None",
    "- name: LOG_LEVEL\n  value: verbose-2\nCookie: theme=midnight",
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
    [
        *("\\", "token=", "token: a.", "-eyJ.eyJ", "://a:", "sk-", "Bearer ", KEY_START[:32], "a_"),
        *("token_", "KEY=;", "key='", "--token ", "mysql ", "Cookie: a=", "name: key\n", "('key',"),
    ],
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


NAMES = """SECRET_KEY SECRET_KEY_BASE DB_PASS MYSQL_PWD PGPASSWORD ENCRYPTION_KEY AZURE_OPENAI_KEY
RAILS_MASTER_KEY DD_APP_KEY PAGERDUTY_ROUTING_KEY GITHUB_PAT API_KEY_PROD DB_PASSWORD_PROD
TOKEN_FOR_CI"""
# Where a name says enough, or a program takes a password, even one that a person chose is found.
ANY_VALUE = [
    *(f"{name}=@@" for name in NAMES.split()),
    'SMTP_PASS="@@"',
    "DBPASS=@@",
    "POSTGRES_PASSWORD: @@",
    "spring.datasource.password=@@",
    "PASSWORD=${DB_PASSWORD:-@@}",
    "API_KEY ?= @@",
    'SECRET_KEY = b"@@"',
    '#define API_KEY "@@"',
    "const API_KEY = `@@`;",
    "X-Api-Key:@@",
    "aws configure set aws_secret_access_key @@",
    "curl -b 'sid=@@' example.com",
    '{"value": "@@", "name": "DB_PASSWORD"}',
    "APP_KEY=base64:@@",
    "Server=db;AccountKey=@@;Suffix=x",
    "Driver={ODBC};Uid=sa;Pwd=@@;",
    "jdbc:postgresql://db/app?user=app&password=@@",
    "mysql -u root -p@@ app",
    "sshpass -p @@ ssh host",
    "redis-cli -h cache -a @@",
    "curl -u admin:@@ https://ci.internal/api",
    "docker login -u ci --password @@ registry.internal",
    "docker login -u ci -p @@",
    "docker\\ login -u ci -p @@",
    '{\n  "value": "@@",\n  "name": "DB_PASSWORD"\n}',
    "deploy --api-key '@@' --force",
    '["deploy", "--db-password", "@@"]',
    "machine git.internal login ci password @@",
    "machine git.internal\n  login ci\n  password @@",
    "db.internal:5432:app:app:@@",
    "CREATE USER app WITH PASSWORD '@@';",
    "ENV DB_PASSWORD @@",
    "Cookie: theme=dark; session=@@; lang=en",
    "X-Api-Key: @@",
    "https://acme.blob.core.windows.net/c/f?sv=2024&sig=@@",
    "https://s3.example.com/f?X-Amz-Signature=@@&x=1",
    "- name: DB_PASSWORD\n  value: @@",
    '{"name": "DB_PASSWORD", "value": "@@"}',
    '{"key":"db.password","value":{"stringValue":"@@"}}',
    '<add key="ApiKey" value="@@"/>',
    "<password>@@</password>",
    'password: str = "@@"',
    "const apiKey: string | undefined = '@@';",
    'var password string = "@@"',
    'os.environ["DB_PASSWORD"] = "@@"',
    "os.environ.get('API_KEY', '@@')",
    '{"key": "run with DB_PASSWORD=@@"}',
]
RANDOM_VALUE = [
    "SENTRY_DSN=https://@@@o1.ingest.example.io/42",
    '{"auths":{"registry.internal":{"auth":"@@"}}}',
    "    client-key-data: @@",
    "//registry.npmjs.org/:_authToken=@@",
    "openai_key = '@@'",
    "Set-Cookie: id=@@; Path=/",
]


@pytest.mark.parametrize(
    ("form", "secret"),
    [(form, RANDOM) for form in ANY_VALUE + RANDOM_VALUE] + [(f, "hunter-22") for f in ANY_VALUE],
)
def test_a_secret_is_found_in_each_copy_of_a_text(form, secret):
    text = form.replace("@@", secret, 1)
    redacted = redactor.text(text)
    assert secret not in redacted
    assert redactor.text(redacted) == redacted
    assert PLACEHOLDER.sub(secret, redacted) == text.replace("base64:", "")
    assert json.loads(redactor.text(json.dumps(text))) == redacted
    for number in ("{:6}\t", "{:6}→", "{}: "):
        assert redactor.text(numbered(text, number)) == numbered(redacted, number)


def numbered(text, number):
    return "".join(number.format(n) + line for n, line in enumerate(text.splitlines(True), 9))


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=3)
@given(data=st.data())
def test_each_issuers_format_has_a_clue_that_leads_to_it(kind, data):
    token = data.draw(st.from_regex(re.compile(FORMATS[kind], re.ASCII), fullmatch=True))
    assert redactor.text(f"use {token} now").startswith(f"use [redacted:{kind}:")


def test_pairs_and_arguments_are_found_in_structure_as_in_json():
    secret = {
        "env": [{"name": "DB_PASSWORD", "value": "swordfish"}, {"name": "MODE", "value": "normal"}],
        "process.command_args": ["deploy", "--password", "swordfish", "--zone", "europe"],
        "http.request.header.cookie": ["session=swordfish"],
        "DB_PASSWORD_PROD": "swordfish",
    }
    for name, value in secret.items():
        export = traces("a", attributes={name: value})
        redactor.export(export)
        attributes = read_attributes(records(export)[0].attributes)
        assert attributes == json.loads(redactor.text(json.dumps({name: value})))
        assert len(PLACEHOLDER.findall(json.dumps(attributes))) == 1
    export = traces("a", attributes={"env.value": "swordfish", "env.name": "DB_PASSWORD"})
    assert b"swordfish" not in redactor.serialized(export)


@settings(max_examples=100)
@given(TEXTS, st.sampled_from([str, json.dumps, quote]))
def test_a_fingerprint_finds_what_the_value_finds(text, encode):
    assert by_fingerprint.text(encode(text)) == redactor.text(encode(text))


def test_a_fingerprint_finds_base64_and_says_nothing_of_a_values_second_half():
    encoded = base64.b64encode(REGISTERED.encode()).decode()
    assert by_fingerprint.text(encoded) == redactor.text(REGISTERED)
    first, second = (Fingerprint.of(b"key", "a", RANDOM[:18] + end * 12) for end in "ab")
    assert {form.outline for form in first.forms} == {form.outline for form in second.forms}


def test_a_users_pattern_is_redacted_whole_or_by_its_group():
    own = Redactor(b"key", patterns={"acme": r"acme_\w{8}", "pin": r"PIN (.+)", "any": "redacted"})
    text = "é acme_12345678\nPIN 12 34"
    redacted = own.text(text)
    assert PLACEHOLDER.sub(r"<\g<kind>>", redacted) == "é <custom.acme>\nPIN <custom.pin>"
    assert own.text(redacted) == redacted
    assert json.loads(own.text(json.dumps([text, "b"]))) == [redacted, "b"]
    assert b"12345678" not in own.serialized(logs(text))


@pytest.mark.parametrize("cut", range(60, 150, 7))
def test_an_output_that_was_cut_inside_a_secret_is_judged_as_without_redaction(cut):
    output = (
        "starting the service\n" * 3
        + f"DB_PASSWORD={RANDOM[:16]}\n- name: API_KEY\n  value: {RANDOM[8:24]}\n"
        + f"Cookie: sid={RANDOM[16:]}; a=b\n"
        + "all of it went well\n" * 3
    )
    for told in (output[:cut], f"{output[:cut]}\n[truncated]", f"[truncated]\n{output[cut:]}"):
        exports = Story("Go.").shell("cat f", output, told=told).answer("Done.").exports()
        before = broken(exports)
        for export in exports:
            redactor.export(export)
        assert broken(exports) == before


def broken(exports):
    return {v.obligation for run in judged(exports) for v in run.verdicts if v.result == "broken"}


def test_a_token_is_found_in_an_image_that_has_false_starts_of_its_format():
    token, noise = f"AIza{RANDOM}abc", f"{RANDOM}AIza{RANDOM}/AIza{RANDOM * 2}"
    blob = json.dumps({"type": "blob", "modality": "image", "content": f"{noise} {token} {noise}"})
    redacted = redactor.utf8(blob.encode()).decode()
    assert redacted == blob.replace(f" {token} ", redactor.text(f" {token} "))
    assert f" {token} " not in redacted
