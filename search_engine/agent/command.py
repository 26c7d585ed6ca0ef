"""The agent as a program, whichever way it is started."""

import argparse
import logging
import os
import sys
from contextlib import closing, suppress

from search_engine.agent.client import Agent, Refused
from search_engine.agent.timer import Timer


def serve(server: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    try:
        with closing(Timer()) as timer, suppress(KeyboardInterrupt):
            Agent(server, os.environ.get("ARCHSCOUT_TOKEN", ""), timer).run()
    except Refused as refusal:
        sys.exit(str(refusal))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time models for an Archscout server. Reads ARCHSCOUT_TOKEN.")
    parser.add_argument("server", help="the server's URL")
    serve(parser.parse_args().server)
