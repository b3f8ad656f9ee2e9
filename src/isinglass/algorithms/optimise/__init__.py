"""Search for the state of the greatest weight."""
