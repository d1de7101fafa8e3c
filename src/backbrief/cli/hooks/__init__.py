"""Installing the hooks, and the work behind `cli/hook.py`, whose name is in users' settings."""
