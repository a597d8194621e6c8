"""Tables of stations, observations and point forecasts, as people save them."""
