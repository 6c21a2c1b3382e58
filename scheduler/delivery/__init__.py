"""Which conversation may be sent what, and what became of it."""
