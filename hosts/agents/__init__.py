"""Agents that `wakeloop serve` starts in fresh conversations."""
