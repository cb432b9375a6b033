# Paths are relative throughout, because make cannot handle a space in the checkout's own.
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
UV := .cache/uv/bin/uv
COMPILE := $(UV) pip compile --quiet --universal --generate-hashes --python-version 3.11 --no-header
HOST_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5 \
	@google/gemini-cli@0.72.0 @github/copilot@1.0.102 @qwen-code/qwen-code@0.15.10 \
	@modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/conformance@0.1.16 \
	axe-core@4.14.1

# Stamps: each install happens once per change of what it reads.
BASE := .venv/.base-installed
PROJECT := .venv/.project-installed
DEV := .venv/.dev-installed
HOSTS := .cache/hosts/.installed-$(firstword $(shell echo $(HOST_PACKAGES) | cksum))
VAULT := .cache/vault/bin/vault
DEPLOY_TOOLS := .cache/deploy/bin/docker-compose

.PHONY: help up demo test e2e lint format contracts bench requirements system-packages
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

# exec: make passes SIGTERM to its own child only, so no shell may stand in between.
up: $(PROJECT) ## Install, then run the server until Ctrl-C
	@exec $(BIN)/recollect up

demo: $(PROJECT) ## Start the server in the background, and fill a Brain with example data
	@$(BIN)/recollect up --detach
	@$(BIN)/recollect manage demo

test: $(DEV) $(PROJECT) ## Run the tests that need only Python packages
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --ignore=tests/e2e --ignore=tests/benchmarks $(ARGS)

e2e: $(DEV) $(PROJECT) system-packages $(HOSTS) $(VAULT) $(DEPLOY_TOOLS) ## Run those that need other programs, or stop and restore servers
	$(BIN)/pytest --numprocesses=2 tests/e2e $(ARGS)

lint: $(DEV) $(PROJECT) ## Check style, types, layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 plugin/recollect_client
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=config.settings_static $(BIN)/python manage.py makemigrations --check --dry-run

format: $(DEV) ## Mend what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

contracts: $(DEV) $(PROJECT) ## Rewrite docs/contracts, unless a change would break a client
	$(BIN)/python -m tests.contracts

bench: $(DEV) $(PROJECT) ## Run the benchmarks
	$(BIN)/python -m tests.benchmarks $(ARGS)

requirements: $(UV) ## Pin the requirements anew (ARGS=--upgrade for newer versions)
	$(COMPILE) $(ARGS) pyproject.toml requirements/build.in --output-file requirements/base.txt
	$(COMPILE) $(ARGS) requirements/dev.in --output-file requirements/dev.txt

# pip comes last in a new environment, so a half-made one is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Recollect needs Python 3.11 or newer, which '$(PYTHON)' is not." \
			"Name one, as in: make up PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

$(BASE): requirements/base.txt | $(BIN)/pip
	$(PIP_INSTALL) --require-hashes -r requirements/base.txt
	@touch $@

$(DEV): requirements/dev.txt | $(BASE)
	$(PIP_INSTALL) --require-hashes -r requirements/dev.txt
	@touch $@

$(PROJECT): pyproject.toml | $(BASE)
	$(PIP_INSTALL) --no-deps --no-build-isolation --editable .
	@touch $@

$(UV): | $(BIN)/pip
	$(BIN)/python -m venv .cache/uv
	.cache/uv/bin/python -m pip install --quiet --disable-pip-version-check uv

# `ip` gives the agent host a network with nothing but loopback. conda-forge has no PgBouncer.
system-packages:
	@PATH="$$PATH:/usr/sbin:/sbin"; missing=; \
	command -v chromium >/dev/null || command -v chromium-browser >/dev/null || missing=chromium; \
	command -v ip >/dev/null || missing="$${missing:+$$missing }iproute2"; \
	command -v pgbouncer >/dev/null || missing="$${missing:+$$missing }pgbouncer"; \
	command -v ssh >/dev/null || missing="$${missing:+$$missing }openssh-client"; \
	if [ -z "$$missing" ]; then exit 0; fi; \
	if [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then \
		echo "The end-to-end tests need: $$missing. Install with your package manager, then try again." >&2; \
		exit 1; \
	fi; \
	apt-get update -qq && \
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing

$(HOSTS):
	@command -v npm >/dev/null || { \
		echo "The end-to-end tests need npm to install the agent hosts. Install Node.js, then try again." >&2; \
		exit 1; }
	mkdir -p .cache/hosts
	npm install --prefix .cache/hosts --no-audit --no-fund --no-package-lock --save-exact \
		$(HOST_PACKAGES)
	@touch $@

$(VAULT):
	@mkdir -p $(@D); \
	if program=$$(command -v vault); then ln -s "$$program" $@; \
	elif conda=$$(command -v micromamba || command -v conda); then \
		rm -rf .cache/vault && "$$conda" create --yes --quiet --prefix ./.cache/vault --channel conda-forge vault=2.0.1; \
	else echo "The end-to-end tests need Vault. Install it or micromamba, then try again." >&2; exit 1; fi

# Compose checks the stack's file, and Caddy is its HTTPS proxy. Neither needs a container engine.
$(DEPLOY_TOOLS):
	@conda=$$(command -v micromamba || command -v conda) || { \
		echo "The end-to-end tests need micromamba or conda, to install Compose and Caddy." >&2; exit 1; }; \
	rm -rf .cache/deploy && "$$conda" create --yes --quiet --prefix ./.cache/deploy --channel conda-forge \
		docker-compose=5.5.1 caddy=2.11.2
