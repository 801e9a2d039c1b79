"""Results for people and programs: tables, a progress bar and an HTML page."""
