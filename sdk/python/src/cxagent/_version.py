# sdk/python/generate.py writes this file. Run that instead of editing it.
__version__ = "0.1.0"
