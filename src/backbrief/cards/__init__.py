"""Builds evidence cards from the ledger, and keeps them current."""
