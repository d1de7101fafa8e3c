"""Commands that watch running agents."""
