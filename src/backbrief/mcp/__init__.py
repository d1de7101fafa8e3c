"""The archive as read-only tools for an agent."""
