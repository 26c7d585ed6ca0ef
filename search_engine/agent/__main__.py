"""python -m search_engine.agent SERVER_URL, with the host's token in ARCHSCOUT_TOKEN."""

import argparse
import logging
import os
import sys

from search_engine.agent.client import Agent, Refused

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time models for an Archscout server. Reads ARCHSCOUT_TOKEN.")
    parser.add_argument("server", help="the server's URL")
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        Agent(parser.parse_args().server, os.environ.get("ARCHSCOUT_TOKEN", "")).run()
    except Refused as refusal:
        sys.exit(str(refusal))
