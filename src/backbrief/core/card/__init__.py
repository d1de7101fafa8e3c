"""The card: what a session did, from its events alone."""
