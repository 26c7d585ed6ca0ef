import pytest

from tests.support.server import chromium


@pytest.fixture(scope="module")
def context(server):
    """A browser that is signed in to the module's `server`."""
    with chromium() as browser:
        context = browser.new_context(base_url=server.url, viewport={"width": 1400, "height": 1000})
        context.new_page().goto(server.link)
        yield context


@pytest.fixture
def page(context):
    """Its test fails on any script's error or failed request."""
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("response", lambda response: response.status >= 400 and problems.append(response.url))
    yield page
    page.close()
    assert not problems
