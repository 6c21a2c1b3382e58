"""Jobs, their slots, the ledger of their runs, and notices."""
