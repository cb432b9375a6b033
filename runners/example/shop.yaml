brain:
  name: Example shop
  description: Example data. The shop, its code and these sessions are invented.

documents:
  - title: payments-runbook.md
    text: |
      # Payments runbook

      ## Refunds
      A refund goes back to the card that paid. Partial refunds are rounded down to a whole cent.

      ## Webhooks
      The payment provider retries a webhook for three days, so each handler must be idempotent.

# The pages themselves are in wiki/.
reviewed_page: Release plan
disputing_claim: The staging gateway listens on port 8200.

proposal:
  title: Release plan
  old: Place a test order on staging.
  text: Apply migrations on staging, and place a test order.
  note: The release skill applies migrations first, and this page leaves that out.

comment:
  page: Release plan
  text: Is an hour long enough to watch payments? Webhooks can arrive later.

skill:
  files:
    release/SKILL.md: |
      ---
      name: release
      description: Cut a release of the shop. Use when asked to release or deploy.
      ---
      1. Run `make check`.
      2. Apply migrations on staging, and place a test order.
      3. Tag the commit with the date.

sessions:
  - host: claude-code
    branch: integer-cents
    hours_ago: 220
    events:
      - {kind: prompt, text: "We decided to store prices as integer cents, because floats lost a cent on split orders. Update the cart."}
      - {kind: edit, path: shop/cart.py, before: "total: float = 0.0", after: "total_cents: int = 0"}
      - {kind: command, command: pytest tests/test_cart.py, text: 14 passed, ok: true}
      - {kind: reply, text: The cart now adds up integer cents.}
      - {kind: session_end}
    saves:
      - kind: decision
        text: The shop stores prices as integer cents. Floats were dropped because they lost a cent on split orders.
        applies_when: Storing or adding up prices
        files: [shop/cart.py]
        evidence: [{quote: "store prices as integer cents, because floats lost a cent on split orders"}]
  - host: codex
    branch: irish-tax
    hours_ago: 150
    events:
      - {kind: prompt, text: The tax test fails for orders from Ireland. Fix it.}
      - kind: command
        command: pytest tests/test_tax.py
        ok: false
        text: |
          Traceback (most recent call last):
            File "shop/tax.py", line 18, in rate_for
              return RATES[country]
          KeyError: 'ie'
      - {kind: edit, path: shop/tax.py, before: "return RATES[country]", after: "return RATES[country.upper()]"}
      - {kind: command, command: pytest tests/test_tax.py, text: 9 passed, ok: true}
      - {kind: reply, text: "The address form sends lower-case country codes, and the table's keys are upper-case."}
      - {kind: session_end}
  - host: opencode
    branch: main
    hours_ago: 98
    events:
      - {kind: prompt, text: "Remember: The staging database listens on port 5433."}
      - {kind: reply, text: Noted.}
      - {kind: prompt, text: "From now on, always run `make check` before you push."}
      - {kind: command, command: make check, text: All checks passed., ok: true}
      - {kind: reply, text: The checks pass.}
      - {kind: session_end}
  - host: claude-code
    branch: webhook-retries
    hours_ago: 50
    events:
      - {kind: prompt, text: A retried payment webhook crashes the handler. Find out why.}
      - kind: command
        command: pytest tests/test_webhooks.py
        ok: false
        text: |
          Traceback (most recent call last):
            File "shop/payments/webhooks.py", line 41, in record
              Payment.objects.create(event_id=event.id)
          IntegrityError: duplicate key value violates unique constraint "payment_event_id_key"
      - kind: edit
        path: shop/payments/webhooks.py
        before: Payment.objects.create(event_id=event.id)
        after: Payment.objects.get_or_create(event_id=event.id)
      - {kind: command, command: pytest tests/test_webhooks.py, text: 6 passed, ok: true}
      - {kind: reply, text: The handler now takes a repeated event as done.}
      - {kind: session_end}
  - host: codex
    branch: partial-refunds
    hours_ago: 3
    events:
      - {kind: prompt, text: "Add partial refunds. How do we store prices?"}
      - {kind: edit, path: shop/payments/refunds.py, before: "def refund(order):", after: "def refund(order, cents=None):"}
      - {kind: edit, path: shop/api.py, before: "refund(order)", after: "refund(order, request.data.get('cents'))"}
      - {kind: command, command: pytest tests/test_refunds.py, text: "FAILED tests/test_refunds.py::test_refund_twice - AssertionError: refunded more than was paid", ok: false}
      - {kind: reply, text: "Partial refunds work. Still to do: refuse a second refund that exceeds what was paid."}

contributions:
  - {text: Checkout listens on port 8080., subject: checkout, predicate: port, value: "8080"}
  - text: The staging database listens on port 6432.
  - text: Refunds take two days to reach the card.
    evidence: [{quote: Refunds arrive within two days.}]
