"""From reports to trustworthy hourly series."""
