"""The page of results: its measurements, its tables and its charts."""
