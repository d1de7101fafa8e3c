"""Watches terminals: a command under `run`, and the panes of tmux. It needs no server library."""
