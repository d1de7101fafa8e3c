"""`scrub`: redacts again all that is stored."""
