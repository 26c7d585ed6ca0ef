#!/usr/bin/env python
"""Django's commands, on the database that `archscout up` uses. The same as `archscout manage`."""

import sys

from webapp.cli import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]])
