"""The public functions, and the planner that chooses a method for each."""
