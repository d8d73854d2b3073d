"""The soak test. It is a package so that its modules share no name with those that it reuses."""
