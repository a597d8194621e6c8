"""Every forecasting method, behind one interface."""
