"""What a snapshot, a plan and the integer programme are."""
