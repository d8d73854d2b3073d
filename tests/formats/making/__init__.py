"""Filling queue managers, and writing down what they were given. It serves the next set."""
