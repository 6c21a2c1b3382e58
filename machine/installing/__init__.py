"""Putting our files and settings among the user's, and taking them out again."""
