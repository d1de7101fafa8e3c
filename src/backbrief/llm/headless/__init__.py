"""Agent CLIs as providers: one process for each call."""
