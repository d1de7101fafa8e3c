"""The parts of full-text search that need no database."""
