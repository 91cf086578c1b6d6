# sdk/python/generate.py writes this file. Run that instead of editing it.
__version__ = "0.2.0"
