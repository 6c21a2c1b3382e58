"""The command line. Each command imports only what it needs, so that the quick ones stay quick."""
