"""Reading the documentation, and doing what it says."""
