"""One reader for each agent harness."""
