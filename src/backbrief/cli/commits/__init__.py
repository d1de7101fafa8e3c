"""The commands that lead from the work to its sessions."""
