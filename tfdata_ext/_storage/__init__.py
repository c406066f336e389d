"""Where files are: locations, listings and the layouts of folders."""

from tfdata_ext._storage.environment import watch_environment

watch_environment()
