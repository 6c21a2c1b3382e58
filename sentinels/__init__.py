"""The two sentinel prompts, and the texts that they stand for."""
