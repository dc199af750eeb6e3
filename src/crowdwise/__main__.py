"""`python -m crowdwise` is the same as `crowdwise`."""

from crowdwise.cli import main

if __name__ == "__main__":
    main()
