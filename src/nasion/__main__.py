"""`python -m nasion`, which is also what torchrun starts."""

from nasion.cli import main

if __name__ == "__main__":
    main()
