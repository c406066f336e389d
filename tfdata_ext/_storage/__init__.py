"""Where files are: locations, listings and the layouts of folders."""
