"""Commands that start, scale and watch the fleet."""
