"""Backbrief: what did my agents do, and is it true?"""
