"""What one job's records say: whose it is, what it asks for, and what the adapter has written on it."""
