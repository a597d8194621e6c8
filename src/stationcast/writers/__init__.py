"""Tables and NetCDF files for users."""
