"""The HTML report and other drawings."""
