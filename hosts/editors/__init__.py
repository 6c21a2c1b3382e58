"""Editors and desktop apps. All of this follows their documentation and is untested."""
