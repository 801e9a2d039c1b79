"""Named clusters: their settings as they stand, and all that an epoch reads from their records or adds to them."""
