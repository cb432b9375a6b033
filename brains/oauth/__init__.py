"""OAuth for MCP clients, which sign in through the browser with only a Brain's MCP address.

allauth's provider speaks the protocol: it registers clients, and issues and checks codes and
refresh tokens. This package maps them to our own tokens. A consent makes a lasting agent token
whose secret nobody gets, and each access token is a short-lived renewal of it. So the API
authenticates an MCP client like any other caller, and whatever ends a token ends its sign-in.

No ID token is issued and access tokens are opaque, so there is no signing key.
"""
