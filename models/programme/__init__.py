"""The counted integer programme."""
