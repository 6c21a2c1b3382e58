"""The clock, durations, instants and triggers. Every calculation takes the time as an argument."""
