"""Decides which folders and remotes are one project, and what each project is called."""
