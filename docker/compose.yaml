# Settings go in a file `.env` beside this one. See docs/operate.md#deploy-for-a-team.
name: recollect

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # Unlike the default, it rotates.

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  DATABASE_URL_FILE: /secrets/database_url
  RECOLLECT_PUBLIC_URL: ${RECOLLECT_PUBLIC_URL:-http://127.0.0.1:${RECOLLECT_PORT:-8787}}

x-server: &server
  <<: [*service, *image]
  init: true
  env_file:
    - path: .env
      required: false
  volumes:
    # The first to start generates the secret key here.
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    database:
      condition: service_healthy

x-checks: &checks
  interval: 15s
  timeout: 10s
  start_period: 10m # A start may have to migrate.

services:
  secrets:
    <<: *image
    command: [python, /opt/make_secrets.py, /secrets, "database:5432"]
    network_mode: none
    volumes:
      - secrets:/secrets

  database:
    <<: *service
    # No newer than the pg_dump that `recollect backup` runs.
    image: pgvector/pgvector:pg18
    command:
      - postgres
      # Enough for the most web processes that start by default.
      - --max_connections=200
      # Statements and error details quote users' text, which erasure could not reach in a log.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_DB: recollect
      POSTGRES_USER: recollect
      POSTGRES_PASSWORD_FILE: /secrets/database_password
    shm_size: 256mb
    volumes:
      - database:/var/lib/postgresql
      - secrets:/secrets:ro
    depends_on:
      secrets:
        condition: service_completed_successfully
    healthcheck:
      <<: *checks
      # Over TCP, which the temporary server of the first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=recollect]

  web:
    <<: *server
    command: [recollect, web]
    environment:
      <<: *environment
      RECOLLECT_PORT: "8787"
      RECOLLECT_OWNER_PASSWORD_FILE: /secrets/owner_password
      RECOLLECT_METRICS_TOKEN_FILE: /secrets/metrics_token
      # Only this machine and the stack's own network reach the port.
      RECOLLECT_TRUSTED_PROXIES: ${RECOLLECT_TRUSTED_PROXIES:-127.0.0.1 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16}
    ports:
      - 127.0.0.1:${RECOLLECT_PORT:-8787}:8787
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - |
          from http.client import HTTPConnection
          web = HTTPConnection("127.0.0.1:8787")
          web.request("GET", "/healthz")
          raise SystemExit(web.getresponse().status != 200)

  worker:
    <<: *server
    command: [recollect, worker]
    environment: *environment
    healthcheck:
      <<: *checks
      test: [CMD, recollect, worker, --check]

  proxy:
    <<: *service
    profiles: [https]
    image: caddy:2.11
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      SITE_ADDRESS: ${RECOLLECT_PUBLIC_URL:-https://localhost}
      WEB_ADDRESS: web:8787
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes:
      - ./caddy:/etc/caddy:ro
      - certificates:/data
    depends_on:
      web:
        condition: service_healthy

volumes:
  certificates:
  data:
  database:
  secrets:
