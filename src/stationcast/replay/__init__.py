"""What was known at each issue time."""
