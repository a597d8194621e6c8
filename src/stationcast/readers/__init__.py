"""Files of every supported format, as tidy tables or station-centred cells."""
