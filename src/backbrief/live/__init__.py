"""Status lines for running agents."""
