"""Times model files. Standard library and NumPy only, for Python 3.8 and newer."""
