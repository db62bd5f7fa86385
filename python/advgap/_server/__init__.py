"""The Python side of plug-ins. The program holds a copy of this folder, which imports nothing else of the package."""
