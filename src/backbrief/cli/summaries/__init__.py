"""Commands that write and read summaries."""
