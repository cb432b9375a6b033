-- A queue as the first release wrote it. Every later release must upload it, so never edit this.
-- A test fills in $url, $brain and $connection.
PRAGMA auto_vacuum = FULL;
PRAGMA user_version = 1;
CREATE TABLE events (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    connection TEXT NOT NULL,
    url TEXT NOT NULL,
    brain TEXT NOT NULL,
    session TEXT NOT NULL,
    event_id TEXT NOT NULL,
    event TEXT NOT NULL,
    rejection TEXT,
    UNIQUE (connection, event_id)
);
CREATE INDEX waiting ON events (connection, position) WHERE rejection IS NULL;
INSERT INTO events VALUES (1, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '91e89beb48986a657b9ed71cc8ed20c7f8e5f017c4d8054d6664be60-0',
    '{"id": "91e89beb48986a657b9ed71cc8ed20c7f8e5f017c4d8054d6664be60-0", "at": "2026-12-01T19:24:04.755020+00:00", "kind": "prompt", "text": "Why is the caf\u00e9''s total wrong? \ud83d\ude42"}',
    NULL);
INSERT INTO events VALUES (2, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '45a8d17d71ccdbfb55671e7b41b4b364c9e9f6cb9c10ddf12ea34458-0',
    '{"id": "45a8d17d71ccdbfb55671e7b41b4b364c9e9f6cb9c10ddf12ea34458-0", "at": "2026-12-01T19:24:05.040469+00:00", "kind": "read", "path": "cart.py"}',
    NULL);
INSERT INTO events VALUES (3, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '7b83073a5f61ffccf2e8a3bd909a1d7dd7b085a10a3b8b3d865af0b2-0',
    '{"id": "7b83073a5f61ffccf2e8a3bd909a1d7dd7b085a10a3b8b3d865af0b2-0", "at": "2026-12-01T19:24:05.298865+00:00", "kind": "command", "command": "make test", "text": "1 failed", "ok": false, "exit_code": 1}',
    NULL);
INSERT INTO events VALUES (4, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '305af804bfdfdd0ce39f0605a9128a69d51121f9409cd03b159a1fbf-0',
    '{"id": "305af804bfdfdd0ce39f0605a9128a69d51121f9409cd03b159a1fbf-0", "at": "2026-12-01T19:24:05.521767+00:00", "kind": "edit", "path": "cart.py", "before": "round(a)", "after": "round(a, 2)", "commit": "121e4c4c4f3ddef0e01f641ad16a508f0bed3f21"}',
    NULL);
INSERT INTO events VALUES (5, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '4131960ddba97aab63154f9c0364fa9d146c716ac569d6c478b55fac-0',
    '{"id": "4131960ddba97aab63154f9c0364fa9d146c716ac569d6c478b55fac-0", "at": "2026-12-01T19:24:05.769046+00:00", "kind": "tool", "tool": "WebFetch", "input": "{\"url\": \"https://docs.example\"}", "text": "Rounding", "ok": true, "remote": true}',
    'The server was older.');
INSERT INTO events VALUES (6, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '48f27f7cf84821ac81df9dd36639a63fcb5e67af04005b5550f5dfed-0',
    '{"id": "48f27f7cf84821ac81df9dd36639a63fcb5e67af04005b5550f5dfed-0", "at": "2026-12-01T19:24:05.956300+00:00", "kind": "reply", "text": "It rounded too early."}',
    NULL);
INSERT INTO events VALUES (7, '$connection', '$url', '$brain',
    '{"host": "claude-code", "id": "ce91ee5a-b3f4-486d-a16d-240c1dfb3848", "repository": "git.example/acme/shop", "branch": "main"}',
    '31f652463b9e578f6d8ebd74b03f342705868a75dfde27c1800b9e8d-0',
    '{"id": "31f652463b9e578f6d8ebd74b03f342705868a75dfde27c1800b9e8d-0", "at": "2026-12-01T19:24:06.159579+00:00", "kind": "session_end"}',
    NULL);
