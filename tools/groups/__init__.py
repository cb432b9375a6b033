"""Tool groups, and who holds which right on them."""
