"""Grades summaries: by the checks, by what a case expects, and by a judge's marks."""
