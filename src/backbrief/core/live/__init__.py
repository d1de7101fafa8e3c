"""Live status: from terminal output or a transcript to one line and a state."""
