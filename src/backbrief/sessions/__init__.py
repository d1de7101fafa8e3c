"""Lists and shows sessions, with their cards and summaries."""
