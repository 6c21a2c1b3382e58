"""Jobs that wake the model only when something has changed."""
