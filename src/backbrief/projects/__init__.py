"""Keeps one project for each repository, as sessions show more of their folders and as people merge projects."""
