"""The stand-up and its open items."""
