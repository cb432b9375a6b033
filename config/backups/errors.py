def cause_of(error: Exception) -> str:
    """Only its first line: PostgreSQL goes on to quote rows."""
    return str(error).partition("\n")[0].strip()
