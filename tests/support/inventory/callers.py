"""Who besides a manager may call an operation, and what the sample arguments share."""

ANYONE = {"reader", "agent", "writer"}
WRITERS = {"agent", "writer"}
ANY_PERSON = {"reader", "writer"}
CURATORS = {"writer"}
MANAGERS = set()

INSTANCE = "00000000-0000-0000-0000-000000000001"
SHOP, BLOG = "git.example/acme/shop", "git.example/acme/blog"
