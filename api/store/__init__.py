"""What the service remembers: settings, epochs and the ledger, in SQLite or PostgreSQL."""
