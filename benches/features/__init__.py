"""The speed and memory of each feature. Each module lists its probes in `PROBES`."""
