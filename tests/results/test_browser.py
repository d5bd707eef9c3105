import os
import shutil

import pytest
from matplotlib.image import imsave
from playwright.sync_api import expect, sync_playwright

from da3d_bench.results.skips import Skip, write_skip
from tests.results.factory import failed_record, save, seeds_of, unlabelled_run

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("DA3D_REQUIRE_DATA") else pytest.skip)("Install Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, tmp_path, cli):
    """The open leaderboard. Afterwards it must have logged no error and asked for no other file."""
    methods = {"source_only": 0.6, "dann": 0.8, "mmd": 0.7, "source_bn": 0.6}
    records = [record for name, right in methods.items() for record in seeds_of(name, right)]
    records += [*seeds_of("mmd", 0.9, backbone="dgcnn"), failed_record("tent", 0)]
    save(records + seeds_of(MARKUP, 0.5, seeds=1, task="meadow"), tmp_path)
    unlabelled_run(tmp_path, "shot", [0, 1], {"bnm": 1.0}, task="orchard")
    imsave(tmp_path / "garden.png", [[0, 1], [1, 0]])
    cli("leaderboard", tmp_path)

    tab, errors, requests = browser.new_page(), [], []
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error.message))
    tab.on("request", lambda request: requests.append(request.url))
    address = (tmp_path / "index.html").as_uri()
    tab.goto(address)
    yield tab
    tab.close()
    assert (errors, requests) == ([], [address])


def test_sorting_filtering_and_opening_a_cell(page):
    names = page.locator("#ranking tr:not(.reference) .name")
    expect(names).to_have_text(["mmd", "dann", "mmd", "source_only", "tent"])
    page.get_by_role("button", name="balanced accuracy").click(click_count=2)
    expect(names).to_have_text(["source_only", "mmd", "dann", "mmd", "tent"])
    page.get_by_label("Filter methods").fill("MM")
    expect(names).to_have_text(["mmd", "mmd"])
    page.get_by_label("Backbone", exact=True).select_option("pointnet")
    expect(page.locator("#ranking td.score")).to_contain_text(["70.0"])
    page.get_by_label("Baseline").select_option("source_bn")
    expect(page.locator("button.tree")).to_contain_text(["+10.0"])
    page.get_by_label("Cost", exact=True).select_option("parameters")
    expect(page.locator(".scatter .point")).to_have_count(1)
    assert page.locator(".hero img").evaluate("image => image.naturalWidth") == 2

    page.get_by_label("mmd on pointnet: 70.0", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".heat td")).to_have_text(["63", "27", "27", "63"])
    expect(dialog.locator("pre")).to_contain_text("--method mmd --budget quick")
    expect(dialog.locator("pre")).to_contain_text("--seed 2")


def test_a_tasks_published_figures_and_skipped_pairs_stand_in_its_tab(browser, tmp_path, cli):
    save(seeds_of("dann", 0.8, task="crops3d_pheno4d"), tmp_path)
    write_skip(Skip("crops3d_pheno4d", "plain", "tent", "It needs batch norm."), tmp_path)
    cli("leaderboard", tmp_path)
    tab = browser.new_page()
    tab.goto((tmp_path / "index.html").as_uri() + "#crops3d_pheno4d")
    expect(tab.locator(".reported")).to_contain_text("36.9")
    expect(tab.get_by_role("tabpanel")).to_contain_text("tent with plain: It needs batch norm.")
    tab.close()


def test_by_keyboard_on_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 700})
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light

    page.get_by_role("button", name="tent", exact=True).press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("failed: The loss turned NaN.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("tab", name="garden").focus()
    for text in (
        MARKUP,
        "Recommended, unverified: shot",
        "Mean ± standard deviation",
        "What helps",
    ):
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("tabpanel")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
