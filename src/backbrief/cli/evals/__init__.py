"""`backbrief summarize-eval`."""
