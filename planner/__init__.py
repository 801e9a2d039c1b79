"""One epoch, as a pure function of a snapshot."""
