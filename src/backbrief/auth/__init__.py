"""API tokens and browser logins."""
