"""Jobs that start a fresh conversation for each slot, and the agents that `wakeloop serve` runs for them."""
