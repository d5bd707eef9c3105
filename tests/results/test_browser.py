import os
import re
import shutil

import pytest
from matplotlib.image import imsave
from msgspec import structs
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
    records += [structs.replace(r, task="field", id=f"field{r.id}") for r in records]
    records += [*seeds_of("mmd", 0.9, backbone="dgcnn"), failed_record("tent", 0)]
    records += [
        r for name in "abcdef" for r in seeds_of("mmd", 0.9, backbone=name * 9, task="farm")
    ]
    save(records + seeds_of(MARKUP, 0.5, seeds=1, task="meadow"), tmp_path)
    unlabelled_run(tmp_path, "shot", [0, 1], {"bnm": 1.0}, task="orchard")
    imsave(tmp_path / "garden.png", [[0, 1], [1, 0]])
    cli("leaderboard", tmp_path)

    tab, errors, requests = browser.new_page(), [], set()
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error.message))
    tab.on("request", lambda request: requests.add(request.url))
    address = (tmp_path / "index.html").as_uri()
    tab.goto(address)
    yield tab
    tab.close()
    assert (errors, requests) == ([], {address})


def test_from_the_answer_to_a_row_and_back_and_by_a_link(page):
    expect(page.locator(".answer").first).to_contain_text(
        "Use dann on pointnet.Averaged over 2 tasks"
    )
    expect(page.locator(".tree.helps")).to_have_text(["dann+20.0 ±6", "mmd+10.0 ±6"])
    expect(page.get_by_role("main")).to_contain_text("4 of 4 comparisons")
    assert page.locator(".task img").evaluate("image => image.naturalWidth") == 2
    page.get_by_role("link", name="garden").click()

    names, dialog = page.locator("#ranking tr:not(.reference) .name"), page.get_by_role("dialog")
    expect(names).to_have_text(["mmd", "dann", "mmd", "source_only", "tent"])
    page.get_by_role("button", name="balanced accuracy").click(click_count=2)
    expect(names).to_have_text(["source_only", "mmd", "dann", "mmd", "tent"])
    page.get_by_label("Filter methods").press_sequentially("M ")
    expect(names).to_have_text(["mmd", "mmd"])
    page.get_by_label("Backbone", exact=True).select_option("pointnet")
    page.get_by_label("Baseline").select_option("source_bn")
    page.get_by_label("Cost", exact=True).select_option("parameters")
    page.get_by_role("button", name="Light / dark").click()
    names.click()
    for _ in ("as clicked", "as linked"):
        expect(dialog.locator(".heat td")).to_have_text(["63", "27", "27", "63"])
        expect(dialog.locator("pre")).to_contain_text("--method mmd --budget quick")
        expect(page.locator("button.tree")).to_have_text(["mmd+10.0 ±6", "70.0% mmd406K"])
        expect(page.locator(".caption")).to_contain_text(["over source_bn", "on a log scale"])
        expect(page.locator("[aria-sort=ascending]")).to_have_text("balanced accuracy")
        expect(page.get_by_label("Filter methods")).to_have_value("M ")
        expect(page.get_by_label("Backbone", exact=True)).to_have_value("pointnet")
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        link = page.url
        page.reload()

    page.go_back()
    expect(dialog).to_be_hidden()
    for _ in ("cost", "baseline", "backbone", "filter"):
        page.go_back()
    expect(names).to_have_text(["source_only", "mmd", "dann", "mmd", "tent"])
    for _ in ("ascending", "descending", "task"):
        page.go_back()
    expect(page.get_by_role("heading", name="What should you use?")).to_be_visible()
    page.goto(link)
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_be_hidden()
    expect(names).to_have_text(["mmd"])


def test_a_lone_task_opens_with_its_published_figures_and_skipped_pairs(browser, tmp_path, cli):
    save(seeds_of("dann", 0.8, task="crops3d_pheno4d"), tmp_path)
    write_skip(Skip("crops3d_pheno4d", "plain", "tent", "It needs batch norm."), tmp_path)
    cli("leaderboard", tmp_path)
    tab = browser.new_page()
    tab.goto((tmp_path / "index.html").as_uri())
    expect(tab.locator(".reported")).to_contain_text("36.9")
    expect(tab.get_by_role("main")).to_contain_text("tent with plain: It needs batch norm.")
    tab.close()


def test_a_phone_shows_a_rows_name_and_its_result_together(page):
    page.set_viewport_size({"width": 390, "height": 700})
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    expect(page.locator(".answer").first).to_be_in_viewport(ratio=1)

    def together(row, figure):
        row.locator(figure).last.scroll_into_view_if_needed()
        for cell in (row.locator(".pinned, .name"), row.locator(figure).last):
            expect(cell).to_be_in_viewport(ratio=0.95)

    page.get_by_role("link", name="All tasks").click()
    widest = page.locator("table", has_text="meadow").locator("tbody tr").first
    together(widest, ".score")
    together(widest, "td")
    for task, text in {"meadow": MARKUP, "orchard": "shot", "farm": "Each method on"}.items():
        page.get_by_label("Task", exact=True).select_option(task)
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    together(page.locator(".heat tr").last, "td")

    page.get_by_label("Task", exact=True).select_option("garden")
    together(page.locator("#ranking [data-method=dann]"), ".gain")
    page.get_by_role("button", name="tent", exact=True).press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("failed: The loss turned NaN.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page).to_have_url(re.compile("#garden$"))
