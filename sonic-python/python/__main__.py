"""`python -m MODULE` runs the module as a job."""

from ._sonic.command import main

if __name__ == "__main__":
    main(str(__package__))
