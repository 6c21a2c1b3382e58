"""What the scheduler needs from the layers above it."""
