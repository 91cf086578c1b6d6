"""The parts of `solve.py`, which gives small coding tasks to a real model through each agent."""
