"""The job protocol: what work is owed, who holds it, and the messages that wake workers."""
