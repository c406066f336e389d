"""Speed and memory beside other ways to feed TensorFlow. Run `make bench`."""
