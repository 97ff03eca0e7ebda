"""The page, in Chromium. Set NASION_SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from nasion import read_scan
from nasion.demo import CAMERA
from nasion.scans import read_depth

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium (Debian: chromium)")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", offline])


@pytest.fixture
def page(browser, client):
    faults = []
    with browser.new_context(base_url=str(client.base_url)) as context:
        page = context.new_page()
        page.set_viewport_size({"width": 1200, "height": 798})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
    assert faults == []


def drop(page, path):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [path.name, list(path.read_bytes())],
    )
    page.dispatch_event(".stage", "drop", {"dataTransfer": transfer})


def drawn(page):
    return page.evaluate(
        "new Promise(requestAnimationFrame).then(() => document.querySelector('#view').toDataURL())"
    )


def keep_picture(page, name):
    if folder := os.environ.get("NASION_SCREENSHOTS"):
        page.screenshot(path=Path(folder, name), full_page=True, animations="disabled")


def test_enrol_identify_and_compare(page, gallery, frames):
    grace, alan, ada, li, _ = frames
    for name, paths in {"Grace": grace, "Alan": alan, "李雷": li}.items():
        gallery.enroll(name, read_scan(paths[0], CAMERA))
    page.goto("/#token=full")
    expect(page.locator("#people li")).to_have_count(len(gallery.names()))
    assert "token" not in page.url
    blank = drawn(page)

    page.set_input_files("#files", ada[0])
    expect(page.locator("#verdict")).to_have_text("Unknown")
    page.get_by_label("Name", exact=True).fill("Ada")
    page.get_by_role("button", name="Enrol this face").click()
    expect(page.locator("#people")).to_contain_text("Ada")

    drop(page, ada[1])
    expect(page.locator("#caption")).to_contain_text(ada[1].name)
    expect(page.locator("#verdict")).to_have_text("Ada")
    expect(page.locator("#candidates .match bdi")).to_have_text(["Ada"])
    keep_picture(page, "page.png")
    before = drawn(page)
    page.drag_and_drop("#view", "#view", target_position={"x": 450, "y": 300})
    assert len({blank, before, drawn(page)}) == 3

    page.locator("#candidates button", has_text="Grace").click()
    expect(page.locator("#caption")).to_contain_text("more than Grace")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    keep_picture(page, "page-narrow.png")

    page.set_input_files("#other", grace[0])
    expect(page.locator("#verdict")).to_have_text("No match")


def test_names_stay_text(page, gallery, frames):
    gallery.enroll("first", read_scan(frames[0][0], CAMERA))
    page.goto("/#token=full")
    page.set_input_files("#files", frames[0][1])
    for name in ["<script>", "<img src=x>", "O'Brien", "李雷", "a/b"]:
        page.once("dialog", lambda dialog, name=name: dialog.accept(name))
        page.get_by_role("button", name="Rename").click()
        for place in ("#people bdi", "#verdict", "#candidates bdi"):
            expect(page.locator(place)).to_have_text(name)
        assert gallery.names() == [name]
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#verdict")).to_have_text("Unknown")
    assert gallery.names() == []


def test_refusals_read_as_advice(page, frames, tmp_path):
    page.goto("/")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in-notice")).to_contain_text("not this server's token")
    page.get_by_label("Token").fill("full")
    page.keyboard.press("Enter")
    expect(page.locator("#people-note")).to_have_text("Nobody is enrolled yet.")
    np.save(tmp_path / "wall.npy", np.full_like(read_depth(frames[0][0]), 700))
    page.set_input_files("#files", tmp_path / "wall.npy")
    expect(page.locator("#verdict")).to_have_text("No face found")
    expect(page.locator("#advice")).to_contain_text("face")
    expect(page.locator("#enrol")).to_be_hidden()


def test_the_api_reference_renders_offline(page):
    page.goto("/docs")
    expect(page.locator(".opblock-summary-path", has_text="/identify")).to_be_visible()
