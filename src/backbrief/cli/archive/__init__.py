"""Commands that put sessions into the archive, and take them out."""
