"""The Python half of a module of producers. It is imported as `MODULE._sonic`."""
