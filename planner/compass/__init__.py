"""Zhou and Wu's COMPASS: slots on a node, the same one level up for racks, and compaction."""
