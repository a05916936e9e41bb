"""`python -m sonic` is the command `sonic`."""

from ._commands import sonic

if __name__ == "__main__":
    sonic()
