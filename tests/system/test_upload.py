"""Adding a dataset in a browser, against a real `archscout up`."""

import shutil

from playwright.sync_api import expect

from tests.support.images import write_class_folders
from tests.support.server import Server, chromium

SLOW = {"timeout": 90_000}


def test_an_archive_and_a_folder_are_uploaded_audited_and_deleted(tmp_path):
    folder = write_class_folders(tmp_path / "my.photos", 20, names=("été " * 30 + "x", "猫", "<b>dog"))
    (folder / "猫" / "empty.jpg").touch()
    shutil.copy(folder / "猫" / "0.png", folder / "<b>dog" / "copy.png")
    archive = shutil.make_archive(tmp_path / "packed", "zip", folder)
    with Server(tmp_path / "home", ARCHSCOUT_TRAINERS="1") as server, chromium() as browser:
        page, problems = browser.new_page(), []
        page.goto(server.link)
        page.goto(f"{server.url}/datasets/")
        page.on("pageerror", lambda error: problems.append(error))
        page.on("response", lambda response: response.status >= 400 and problems.append(response.url))
        add = page.get_by_role("button", name="Add")

        page.locator("[name=file]").set_input_files(folder / "猫" / "empty.jpg")
        add.click()
        expect(page.get_by_role("alert")).to_contain_text("empty")

        network = page.context.new_cdp_session(page)
        conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
        network.send("Network.enable")
        network.send("Network.emulateNetworkConditions", {**conditions, "uploadThroughput": 30_000})
        page.locator("[name=file]").set_input_files(archive)
        add.click()
        page.wait_for_function("(share => share > 0 && share < 1)(document.querySelector('#sending progress').value)")
        expect(page.locator("h1")).to_contain_text("packed Ready", **SLOW)
        network.send("Network.emulateNetworkConditions", {**conditions, "uploadThroughput": -1})
        expect(page.locator("#findings")).to_contain_text("1 picture is filed under more than one label")
        page.wait_for_function("document.querySelector('.gallery img').naturalWidth == 16")
        page.get_by_role("link", name="Skipped 1").click()
        expect(page.locator("#lists")).to_contain_text("猫/empty.jpg")

        page.goto(f"{server.url}/datasets/")
        page.locator("#folder").set_input_files(folder)
        expect(page.locator("#chosen")).to_contain_text("my.photos: 62 files")
        add.click()
        expect(page.locator("h1")).to_contain_text("my.photos Ready", **SLOW)
        by_folder, by_archive = (entry["info"] for entry in server.api("datasets/")["results"][:2])
        assert by_folder["classes"] == by_archive["classes"] == ["<b>dog", "été " * 30 + "x", "猫"]
        assert by_folder["counts"] == by_archive["counts"]

        page.get_by_role("button", name="Delete", exact=True).click()
        page.get_by_role("button", name="Delete the dataset").click()
        expect(page.get_by_role("status")).to_contain_text("my.photos has been deleted")
        kept = {path.name for path in (server.home / "files" / "datasets").iterdir()}
        assert by_archive["key"] in kept and by_folder["key"] not in kept
        assert not problems
