"""Typed contracts shared by every layer."""
