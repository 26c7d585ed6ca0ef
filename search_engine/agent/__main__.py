"""python -m search_engine.agent SERVER_URL, with the host's token in ARCHSCOUT_TOKEN."""

from search_engine.agent.command import main

if __name__ == "__main__":
    main()
