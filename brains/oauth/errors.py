from brains.core.errors import DomainError


class OAuthError(DomainError):
    """A refusal under one of OAuth's own error codes, on which clients act."""

    status, title = 400, "This client cannot sign in"

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
