"""Every query, named and typed. The SQL is written once, for both databases."""
