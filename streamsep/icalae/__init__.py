"""Independent component analysis by the least absolute endpoint."""
