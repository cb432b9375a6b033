import json
import subprocess
import sys

import pytest

from recollect_client._shared.redaction.scrubbing import (
    is_credential_path,
    redact,
    scrub,
    scrub_and_clip,
    strip_private,
)

# Assembled here, so that no scanner takes this file for a leak.
FILLER = "Zq7Lm2Xw9Rt4Vb8Nc3Kd6Hf1Gj5Ps0YaUe2Io7Wx4Tz"
GITHUB_TOKEN = "ghp_" + FILLER[:36]
KEY_START, KEY_END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))

SECRETS = [
    *(f"{prefix}@@" for prefix in ("rcl_", "sk-ant-api03-", "sk-proj-", "sk-", "sk_live_", "ghp_")),
    *(
        f"{prefix}@@"
        for prefix in ("github_pat_", "glpat-", "xoxb-", "AIza", "npm_", "hf_", "hvs.")
    ),
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@@",
    f"{KEY_START}\n@@\n{FILLER}\n{KEY_END}",
    f"{KEY_START}\n@@\n{FILLER}",
    "postgres://app:@@@db.example/shop",
    "redis://:@@@cache.example",
    "Authorization: Basic @@",
    'headers = {"Authorization": "Bearer @@"}',
    "Cookie: sessionid=@@; theme=dark",
    "DB_PASSWORD=@@",
    "export AWS_SECRET_ACCESS_KEY='@@'",
    "password: @@",
    "the admin password is @@",
    "SECRET_KEY = 'django-@@'",
    'api_key: str = "@@"',
    'config["token"] = "@@"',
    '{"apiKey": "@@"}',
    "https://api.example/items?access_token=@@&page=2",
    "Server=db;Uid=app;Pwd=@@;",
    "//registry.example/:_authToken=@@",
    "deploy --api-key @@ --verbose",
    "deploy --password=@@",
    "curl -s -u admin:@@ https://api.example",
    "mysql -u root -p@@ shop",
    "STRIPE_KEY=@@",
    '{"mapsKey": "@@"}',
    "deploy --license-key @@",
    "docker login -u ci -p @@ registry.example",
    'podman login -p "@@"',
    "redis-cli -h cache -a @@ ping",
    "mongosh -u app -p @@",
    "\x1b[31mghp_@@\x1b[0m",
    "- name: DB_PASSWORD\n  value: @@",
    '{"name": "API_TOKEN", "value": "@@"}',
    '{"db_password": {"sensitive": true, "type": "string", "value": "@@"}}',
    '+ admin_password = "@@"',
    '{"SecretString": "@@"}',
    "Key         Value\n---         -----\npassword    @@",
    "<password>@@</password>",
    "ALTER ROLE app WITH PASSWORD '@@';",
    "CREATE USER app IDENTIFIED BY '@@';",
    "aws configure set aws_secret_access_key @@",
    "gh secret set DEPLOY --body @@",
    "echo @@ | docker login -u ci --password-stdin",
    "kubectl get secret db -o jsonpath='{.data.pw}' | base64 -d\n@@",
    *(f"{name}=@@" for name in ("DB_PW", "GITHUB_PAT")),
    "client-key-data: @@",
    "https://@@@git.example/acme/shop.git",
    "https://api.telegram.org/bot123456789:AA@@/getMe",
    "The password for the staging database is @@",
    "here is my API key @@",
    *(f"{prefix}@@" for prefix in ("xai-", "sb_secret_", "lin_api_", "acme_")),
]

ORDINARY = [
    "**Returns:** Promise&lt;string&gt; - The project root directory",
    "Location: /oauth/callback?state=STATE&iss=https%3A%2F%2Fauth.example.com",
    r'$env:GOOGLE_APPLICATION_CREDENTIALS="C:\keys\service-account.json"',
    "The password form needs a label",
    "Reset the password: it expires monthly.",
    "Use Bearer authentication, and pass the --token flag.",
    "token = request.token",
    "max_tokens=100",
    "sort_key=name PRIMARY_KEY=id",
    "partition_key=customerBillingAddress2 STORAGE_KEY='shop_settings_v2_by_user'",
    "cache_key=3f786850e387550fdab836ed7e6dc881",
    "mkdir -p x && docker login registry.example && mkdir -p y",
    "docker run --name mongo -p 27017:27017 mongo",
    "docker login --password-stdin -u ci",
    'redis-cli -a "$REDIS_PASSWORD" ping',
    'ID_TOKEN = "id_token"',
    "The password is checked twice.",
    "login(user, password=password)",
    "password = form.cleaned_data['password']",
    "password = password1",
    "def sign_in(password: str, token: Optional[str] = None):",
    "    api_key: SecretStr",
    'password = getpass("Password: ")',
    'print("token=" + token + "!")',
    "if token == expected_token: Token::Ident",
    'token = "("',
    'fetch(url, {credentials: "include"})',
    "PASSWORD=${DB_PASSWORD}",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "Authorization: Bearer $TOKEN",
    "postgres://app:${PASSWORD}@db/shop",
    "http://localhost:8000/users/a@example.com",
    "ssh://git@git.example:2222/acme/shop",
    "PWD=/home/dev/shop",
    "task-0123456789abcdefghijklmnop",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    f'FIRST = "{KEY_START}"\nLAST = "{KEY_END}"',
    "<|endoftext|>",
    "fetch(url, {credentials: 'same-origin'})",
    "existingSecret: postgres-credentials",
    '{"password": "Forgot your password?"}',
    "docker run --name mysql -p3306:3306 mysql",
    'Client(api_key="your-api-key")',
    "ANTHROPIC_API_KEY=sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx",
    "--- PASS: TestLogin_FallsBackToStderrOnError (0.01s)",
    "**Password rules:** see `auth/v2.py`, and git diff HEAD~1",
    "session=0f8fad5b-d9cb-469f-a165-70867728950e",
]


@pytest.mark.parametrize("template", SECRETS)
def test_a_secret_is_redacted_however_deep_in_json_it_lies(template):
    text = "before\n" + template.replace("@@", FILLER, 1) + "\n(after)"
    for _ in range(4):
        redacted = redact(text)
        assert FILLER[:8] not in redacted
        assert FILLER[-8:] not in redacted
        assert "before" in redacted
        assert "(after)" in redacted
        text = json.dumps({"body": text})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("password=hunter2 next", "password=[redacted] next"),
        ("PGPASSWORD=letmein psql", "PGPASSWORD=[redacted] psql"),
        ("docker login -p x && ls", "docker login -p [redacted] && ls"),
        ("docker login \\\n  -p 'two words'", "docker login \\\n  -p '[redacted]'"),
        ("redis-cli -a x ping", "redis-cli -a [redacted] ping"),
        ("curl -u a:x h --next -u b:y h", "curl -u a:[redacted] h --next -u b:[redacted] h"),
        ("mysql -pone -ptwo", "mysql -p[redacted] -p[redacted]"),
        ("APP_KEY=0f8fad5b-d9cb-469f-a165-70867728950e", "APP_KEY=[redacted]"),
        ("DB_PASS=a&b;c(1)x", "DB_PASS=[redacted]"),
        ("password: letmein\nport: 1", "password: [redacted]\nport: 1"),
        ('{"password": "two \\"words", "a": 1}', '{"password": "[redacted]", "a": 1}'),
        ("https://u:p@ss@git.example/a", "https://u:[redacted]@git.example/a"),
        ("AKIA" + "EXAMPLE234567ABC", "[redacted]"),
        ("MYSQL_ROOT_PASSWORD: CorrectHorseBattery", "MYSQL_ROOT_PASSWORD: [redacted]"),
        ("password: '$up3r!Safe'", "password: '[redacted]'"),
        ("DB_PASSWORD=$ecr3t!x", "DB_PASSWORD=[redacted]"),
        ("- name: DB_PASSWORD\n  value: letmein", "- name: DB_PASSWORD\n  value: [redacted]"),
        (f"https://{'3f' * 16}@o1.sentry.example/4", "https://[redacted]@o1.sentry.example/4"),
        ("log in as qa with Heron!Lake42, then", "log in as qa with [redacted], then"),
        ("Das Passwort ist Birke_2031.", "Das Passwort ist [redacted]."),
        ("user,password\nana,Birch7tree", "user,password\nana,[redacted]"),
        ("kind: Secret\ndata:\n  a: bGV0\nb: c", "kind: Secret\ndata:\n  a: [redacted]\nb: c"),
    ],
)
def test_the_whole_secret_goes_and_its_surroundings_stay(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize("text", ORDINARY)
def test_prose_and_ordinary_code_are_left_alone(text):
    assert scrub(text) == text


def test_cues_skip_no_pattern_that_would_have_matched(monkeypatch):
    prefixes = "rk_test_ whsec_ gho_ ghu_ ghs_ ghr_ glrt- gldt- glptt- xapp-1- ya29. GOCSPX- gsk_"
    prefixes += " pypi-AgE hvb. hvr. dckr_pat_ hooks.slack.com/services/ discord.com/api/webhooks/"
    prefixes += " ?sig= &X-Amz-Signature= CREDENTIALS= X_AUTH= Passphrase:"
    leads = "bearer |sshpass -p |mariadb -p|az login -p |valkey-cli -a |keydb-cli --pass |zip -P "
    leads += "|sqlcmd -P |ldapadd -w |keytool -storepass |jarsigner -keypass "
    texts = [lead + FILLER for lead in [*prefixes.split(), *leads.split("|")]]
    texts += [prefix + "3f" * 20 for prefix in ("dop_v1_", "shpat_", "shpss_", "shpca_")]
    texts += [prefix + FILLER.upper() for prefix in ("ASIA", "AGE-SECRET-KEY-1")]
    texts += [f"SG.{FILLER}.{FILLER}", *(secret.replace("@@", FILLER, 1) for secret in SECRETS)]
    with_cues = list(map(redact, texts))

    for module in ("shapes", "assignments"):
        monkeypatch.setattr(f"recollect_client._shared.redaction.{module}.has_cue", lambda *_: True)

    assert all("[redacted]" in text for text in with_cues)
    assert with_cues == list(map(redact, texts))


def test_hostile_input_does_not_hang_redaction():
    units = [
        "token=",
        'token="',
        "token=$",
        "TOKEN=a.",
        "eyJ",
        "://a:",
        "sk-",
        "SG.",
        "\\",
        "curl ",
    ]
    units += [
        "<private ",
        "--a-",
        "Bearer ",
        "token" + " " * 50,
        KEY_START,
        "token=a.b",
        "Cookie: ",
        "a_key=",
        "redis-cli ",
        *("name: password ", "password: {", "<password ", "user,password\n", "pass Ab1!cd "),
        *("aB3", "a-", "Map<List<", "data:\n kind: Secret\n", "password  ", '"key value'),
    ]
    script = (
        "from recollect_client._shared.redaction.scrubbing import scrub\n"
        f"for unit in {units!r}: scrub(unit * (200_000 // len(unit)))"
    )
    # Quadratic matching would need many minutes.
    assert subprocess.run([sys.executable, "-c", script], timeout=180).returncode == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<private>b</private>c", "ac"),
        ("a<PRIVATE>b\n</Private >c", "ac"),
        ("a<private>b<private>c</private>d</private>e", "ae"),
        ("a<private>b", "a"),
        ("a</private>b", "a</private>b"),
        ("a<private>b</recollect-notice>c", "a"),
        ('a<recollect-memory task="1">b</recollect-memory>c', "ac"),
        ("a<recollect-notice>b</recollect-notice>c", "ac"),
        ("a<private-key>b", "a<private-key>b"),
    ],
)
def test_private_text_and_own_output_are_removed(text, expected):
    assert strip_private(text) == expected


@pytest.mark.parametrize("size", [3_000, 300_000])
def test_no_part_of_a_token_survives_wherever_the_cut_falls(size):
    for shift in range(0, 42, 6):
        text = "." * shift + f" {GITHUB_TOKEN}" * (size // 41) + " " + "." * shift
        clipped = scrub_and_clip(text, 500)
        assert not any(FILLER[start : start + 4] in clipped for start in range(32))


@pytest.mark.parametrize(
    ("opening", "closing"), [("<private>", "</private>"), (KEY_START, KEY_END)]
)
def test_a_hidden_span_that_opens_in_the_dropped_middle_stays_hidden(opening, closing):
    text = "head\n" * 50_000 + opening + f"\n{FILLER}" * 5_000 + f"\n{closing} the end"

    clipped = scrub_and_clip(text, 1_000)

    assert FILLER not in clipped
    assert clipped.endswith("the end")


@pytest.mark.parametrize(
    "path",
    [
        *(".env", "web/.env.local", "prod.env", ".envrc", "/home/dev/.ssh/config", "id_ed25519"),
        *("~/.aws/credentials", ".netrc", ".npmrc", "tls/server.KEY", "config/secrets.yml"),
        "C:\\Users\\dev\\.docker\\config.json",
        *("/run/secrets/db", "secrets/prod/db.yml", "data/secret_key", "first-password.json"),
        *(f"client/{folder}/{'3f' * 12}.json" for folder in ("credentials", "tokens")),
    ],
)
def test_credential_files_are_known_by_name(path):
    assert is_credential_path(path)


@pytest.mark.parametrize(
    "path",
    [
        *(".env.example", ".env.local.sample", "env.py", "secrets.py", "id_rsa.pub", "keys.md"),
        *("app/secrets/vault.py", "client/tokens/colors.json", "SECRET_KEY"),
    ],
)
def test_templates_and_source_files_are_not_credentials(path):
    assert not is_credential_path(path)
