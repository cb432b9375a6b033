"""Django admin: the site, its landing page, and the pages for other packages' models."""
