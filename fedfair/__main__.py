"""`python -m fedfair`."""

from fedfair.cli import main

main()
