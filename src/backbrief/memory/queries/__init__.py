"""Memory's SQL."""
