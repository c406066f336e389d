"""What `Resume` stores, and how a restart checks it."""
