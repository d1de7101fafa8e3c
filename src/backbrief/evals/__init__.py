"""Eval runs on the fleet: one job a case on the `judge` queue."""
