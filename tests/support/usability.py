"""What makes a page hard to use."""

from axe_playwright_python.sync_playwright import Axe

TABLET = {"width": 820, "height": 1100}


def faults_of(page):
    """Its serious accessibility faults, and whether it overflows its window."""
    found = Axe().run(page).response["violations"]
    faults = [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
    return faults + ["too wide"] * (page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"])
