"""Ten times the usual size. Each module lists its probes in `PROBES`."""
