"""What each agent host needs in order to be recognised and woken."""
