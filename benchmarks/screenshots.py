"""Redraw the README's screenshots: python -m benchmarks.screenshots HOME

HOME is an Archscout home whose first search is done; one is run on the sample if it has none.
"""

import sys
from pathlib import Path

from tests.support.server import Server, chromium

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def main(home: Path) -> None:
    with Server(home) as server, chromium() as browser:
        if not server.api("searches/")["count"]:
            server.api("searches/", {})
        best = server.ended(1, seconds=600)["recommended"]["number"]
        page = browser.new_page(base_url=server.url, viewport={"width": 1400, "height": 1000})
        page.goto(server.run("link").stdout.strip())
        for name, path in (
            ("search", "/searches/1/"),
            ("model", f"/searches/1/models/{best}/"),
            ("space", "/spaces/built-in/tiny/"),
        ):
            page.goto(path, wait_until="networkidle")
            page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
