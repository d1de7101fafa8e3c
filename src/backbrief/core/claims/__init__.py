"""Finds what a text claims, and holds each claim against the evidence."""
