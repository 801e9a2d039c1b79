"""From a finished placement to the plan that a caller reads, with its explanations."""
