"""The page, in Chromium. Set NASION_SCREENSHOTS to a folder to keep the manual's pictures in it."""

import os
import re
import shutil
import time
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from people import head
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import serving

from nasion import Camera, Gallery, Scan, read_scan
from nasion.demo import CAMERA, PEOPLE
from nasion.demo.walkups import Walker, frame_at
from nasion.live.remote import RemoteTracker
from nasion.scans import read_depth

CAMERA_FILE = PEOPLE / "camera.json"
WIDE, NARROW = {"width": 1200, "height": 798}, {"width": 375, "height": 560}


expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium (Debian: chromium)")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", offline])


@pytest.fixture(scope="module")
def served(tmp_path_factory, recognizer):
    """The server has no camera of its own."""
    with (
        Gallery(tmp_path_factory.mktemp("page") / "people.db", recognizer) as gallery,
        serving(gallery, camera=None) as client,
    ):
        yield gallery, str(client.base_url)


@pytest.fixture
def gallery(served):
    gallery = served[0]
    for name in gallery.names():
        gallery.remove(name)
    for token in gallery.tokens():
        gallery.revoke_token(token.name)
    list(gallery.log())  # Entries that are still waiting are written, and so erased too.
    gallery.keep_log(0)
    gallery.keep_log(90)
    return gallery


@pytest.fixture
def enrol(gallery):
    def enrol(name, *paths):
        gallery.enroll(name, [read_scan(path, CAMERA) for path in paths], force=True)

    return enrol


@pytest.fixture(scope="session")
def files(tmp_path_factory, frames):
    """Clouds, which need no camera, and files that hold no face."""
    folder = tmp_path_factory.mktemp("files")
    for name, own in zip(("ada", "bo", "cy"), frames, strict=False):
        for take in (0, 1):
            np.save(folder / f"{name}{take}.npy", read_scan(own[take], CAMERA).points)
    wall = np.full_like(read_depth(frames[0][0]), 700)
    np.save(folder / "wall.npy", Scan.from_depth(wall, CAMERA).points)
    Image.new("RGB", (64, 64), "tan").save(folder / "photo.png")
    (folder / "cut.ply").write_text("ply\n")
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture
def page(browser, served, gallery):
    """Signed out. It agrees to every question, and fails on any error in a script."""
    faults = []
    with browser.new_context(
        base_url=served[1], viewport={"width": 1200, "height": 798}
    ) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
    assert faults == []


def sign_in(page, token="full", view=None):
    page.goto(f"/#token={token}")
    expect(button(page, "Sign out")).to_be_visible()
    if view:
        go(page, view)


def go(page, view):
    page.get_by_role("link", name=view).click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def says(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def answers(page, text, *files, chooser="#files"):
    if files:
        page.set_input_files(chooser, files)
    expect(page.locator("#answer")).to_have_text(text)


def drop(page, *paths, on=".stage"):
    """As from a file manager, so a path may be a folder."""
    box, session = page.locator(on).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    where = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "data": data}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **where})


def hold(page, route):
    """Keep the next request to a route waiting. Calling the result lets it go."""
    held = []
    page.route(f"**/{route}", lambda request: held.append(request), times=1)
    return lambda: held[0].continue_()


def drawn(page, selector="#view"):
    picture = "canvas => new Promise(requestAnimationFrame).then(() => canvas.toDataURL())"
    return page.locator(selector).evaluate(picture)


def enrol_as(page, name):
    page.fill("#name", name)
    button(page, "Enrol this face").click()


def choose(page, name):
    page.locator("#people button", has=page.get_by_text(name, exact=True)).click()


def test_enrol_identify_and_see_the_difference(page, enrol, frames, files):
    enrol("Bo", frames[1][0])
    sign_in(page)
    assert "token" not in page.url
    answers(page, re.compile("Unknown|Not sure"), files["ada0"])
    enrol_as(page, "Ada")
    says(page, "#jobs", "Enrolled Ada, with 1 scan.")
    drop(page, files["ada1"])
    says(page, "#caption", "ada1.npy")
    answers(page, "Ada")
    says(page, "#reason", re.compile("chance that a stranger .* 1 in"))
    expect(page.locator("#candidates .match bdi")).to_have_text(["Ada"])
    before = drawn(page)
    page.drag_and_drop("#view", "#view", target_position={"x": 450, "y": 300})
    assert drawn(page) != before
    page.locator("#candidates button", has_text="Bo").click()
    says(page, "#caption", re.compile("more than Bo.* stop at 5 mm; grey was not seen"))


def test_a_depth_frame_waits_for_its_camera_and_each_side_has_its_own(page, frames, files):
    sign_in(page)
    answers(page, "Unknown", files["ada1"])
    answers(page, "Which camera took this?", frames[0][0], chooser="#other")
    expect(page.locator(".wanted #other-camera")).to_be_visible()
    answers(page, "Same person", CAMERA_FILE, chooser="#other-intrinsics")
    says(page, "#reason", "ada1.npy against 00.png")

    answers(page, "Which camera took this?", frames[0][1])
    expect(page.locator(".wanted #scan-camera")).to_be_visible()
    assert not re.search(r"--|Camera\.load", page.inner_text("#result"))
    answers(page, "Unknown", CAMERA_FILE, chooser="#scan-intrinsics")
    page.reload()
    answers(page, "Unknown", frames[0][1])
    page.select_option("#scan-camera", "kinect-v2")
    page.reload()
    expect(page.locator("#scan-camera")).to_have_value("kinect-v2")


def test_a_camera_file_or_a_folder_can_be_dropped(page, enrol, frames, files, tmp_path):
    enrol("Ada", frames[0][0])
    enrol("Bo", frames[1][0])
    sign_in(page)
    drop(page, frames[0][1], CAMERA_FILE)
    answers(page, "Ada")
    for file in (*frames[1][:2], CAMERA_FILE):
        shutil.copy(file, tmp_path)
    (tmp_path / ".DS_Store").write_text("x")
    drop(page, tmp_path)
    answers(page, "Bo")
    says(page, "#caption", "the best of 2 frames")

    (camera := tmp_path / "mine.json").write_text('{"fx": ')
    page.set_input_files("#scan-intrinsics", camera)
    says(page, "#reason", "mine.json: Line 1")
    answers(page, "Ada", files["ada1"])
    answers(page, "Which camera took this?", frames[1][1])
    expect(page.locator("#scan-intrinsics")).to_have_value("")  # Or it could not be picked again.
    answers(page, "Bo", shutil.copy(CAMERA_FILE, camera), chooser="#scan-intrinsics")


def test_a_comparison_shows_only_its_own_latest_answer(page, files):
    sign_in(page)
    answers(page, "Unknown", files["ada0"])
    answers(page, "Same person", files["ada1"], chooser="#other")
    answers(page, "Cannot use this scan", files["photo"], chooser="#other")
    expect(page.locator(".match")).to_have_count(0)
    release = hold(page, "compare")
    answers(page, "Comparing…", files["ada1"], chooser="#other")
    drop(page, files["bo0"], on=".compare")
    says(page, "#reason", "against bo0.npy")
    release()
    page.evaluate("fetch('health')")
    answers(page, re.compile("No match|Not sure"))
    assert "photo.png" not in page.inner_text("main")
    button(page, "Stop comparing").click()
    answers(page, "Unknown")


def test_an_enrolment_is_reported_truly_whatever_is_chosen_meanwhile(page, gallery, files):
    sign_in(page)
    answers(page, "Unknown", files["ada0"])
    release = hold(page, "enroll")
    enrol_as(page, "Ada")
    says(page, "#jobs", "Enrolling Ada")
    answers(page, "Unknown", files["bo0"])
    expect(page.locator("#name")).to_have_value("")
    go(page, "People")
    says(page, "#list", "Nobody is enrolled")
    release()
    says(page, "#jobs", "Enrolled Ada")
    says(page, "#people", "Ada")

    go(page, "Identify")
    answers(page, "Ada", files["ada0"])
    enrol_as(page, "Ada")
    says(page, "#jobs", "Nothing was added")
    page.set_input_files("#files", files["bo0"])
    says(page, "#caption", "bo0.npy")
    release = hold(page, "enroll")
    enrol_as(page, "Ada")
    answers(page, "Ada", files["ada0"])
    release()
    says(page, "#jobs", "Ada was not enrolled from bo0.npy")
    assert "--" not in page.inner_text("#jobs")
    button(page, "Enrol anyway").click()
    says(page, "#jobs", "Added 1 scan to Ada")
    go(page, "People")
    choose(page, "Ada")
    button(page, "Remove person").click()
    says(page, "#list", "Nobody is enrolled")
    expect(page.locator("#jobs")).to_be_empty()
    assert gallery.names() == []


def test_several_files_are_used_together_and_the_rest_are_named(
    page, enrol, frames, files, tmp_path
):
    enrol("Ada", frames[0][0])
    sign_in(page)
    bad = [shutil.copy(files[name], tmp_path / f"0-{files[name].name}") for name in ("cut", "wall")]
    answers(page, "Ada", *bad, files["ada0"], files["ada1"])
    expect(page.locator(".unused bdi")).to_have_text(["0-cut.ply", "0-wall.npy"])
    says(page, "#quality", "Quality of 2 frames")
    answers(page, "These scans show more than one person", files["ada0"], files["bo0"])
    says(page, "#reason", "(ada0.npy), (bo0.npy)")
    answers(page, "No face found", files["wall"])
    expect(page.locator("#name")).to_be_hidden()


def test_trouble_with_the_server_is_called_that_and_can_be_retried(page, gallery, files):
    page.goto("/")
    for token in ("wrong", "wröng", gallery.create_token("desk", "enrol")):
        expect(page.locator("#token")).to_be_focused()
        page.keyboard.type(token)
        page.keyboard.press("Enter")
        says(page, "main", "not this server's token" if token[0] == "w" else "No scan yet")
    for title, fail in {
        "The server is busy": lambda route: route.fulfill(status=429, json={"detail": "Busy."}),
        "The server cannot be reached": lambda route: route.abort(),
        "The server has a problem": lambda route: route.fulfill(status=502, body="<html>"),
    }.items():
        page.route("**/identify", fail, times=1)
        answers(page, title, files["ada0"])
        button(page, "Try again").click()
        answers(page, "Unknown")
    gallery.revoke_token("desk")
    page.set_input_files("#files", files["ada0"])
    says(page, "#sign-in", "Sign in again")


def test_people_are_found_and_sorted_as_a_reader_expects(page, enrol, frames):
    names = ["de Vries", "Émile", "José", "Müller", "O’Connor", "Priya Khan", "Zoë"]
    for name in reversed(names):
        enrol(name, frames[0][0])
    sign_in(page, view="People")
    expect(page.locator("#people bdi")).to_have_text(names)
    for typed, name in zip(["jose", "muller", "O'Connor", "khan priya "], names[2:6], strict=True):
        page.fill("#filter", typed)
        expect(page.locator("#people bdi")).to_have_text([name])


def test_a_near_miss_suggests_more_frames(page, enrol, frames, files):
    def answering(chance):
        best = {"name": "Ada", "score": 0.89, "threshold": 0.9, "false_match_probability": chance}
        found = {"name": None, "match": False, "others": 1, "candidates": [best]}
        page.route("**/identify", lambda route: route.fulfill(json=found), times=1)

    sign_in(page)
    answering(0.004)
    answers(page, "Not sure", files["ada0"])
    says(page, "#result", re.compile("Close to Ada.* more frames.*Somebody else was in view"))
    says(page, "#candidates", "1 in 250")
    answering(0.6)
    answers(page, "Unknown", files["ada0"])
    assert "0.89" not in page.inner_text("#candidates")


def test_a_persons_own_view(page, gallery, enrol, frames):
    enrol("Ada", frames[0][0])
    enrol("Ada L", frames[0][0])
    sign_in(page, view="People")
    choose(page, "Ada")
    says(page, "#scans", f"Quality {gallery.scans('Ada')[0].quality:.2f}")
    page.set_input_files("#add-scans", frames[0][1])
    says(page, "#person", "This is a depth frame")
    page.get_by_label("Enrolled twice? Merge into").fill("Ada L")
    button(page, "Merge").click()
    says(page, "#outcome", "Merged Ada")
    assert gallery.names() == ["Ada L"]

    page.set_input_files("#add-scans", frames[0][1])
    says(page, "#person", "This is a depth frame")
    page.set_input_files("#scan-intrinsics", CAMERA_FILE)
    expect(page.locator("#scans li")).to_have_count(2)
    page.wait_for_function(
        "() => new Set([...document.querySelectorAll('#scans canvas')].map(c => c.toDataURL())"
        ".filter(picture => picture.length > 5000)).size == 2"
    )
    first, second = gallery.scans("Ada L")
    button(page, f"Remove scan {first.id}").click()
    expect(page.locator("#scans li")).to_have_count(1)
    assert gallery.scans("Ada L") == [second]

    page.get_by_label("Outside ID").fill("E-17")
    page.get_by_label("Last valid day").fill("2001-02-03")
    page.route("**/people/*", lambda route: route.abort(), times=1)
    button(page, "Save").click()
    button(page, "Try again").click()
    says(page, "#people", re.compile("E-17.*expired"))
    assert gallery.person("Ada L").expires == date(2001, 2, 3)
    go(page, "Identify")
    answers(page, "Expired", frames[0][1])


def test_a_person_whom_the_model_cannot_use_needs_a_new_scan(page, gallery, enrol, frames):
    enrol("Ada", frames[0][0])
    with gallery._store.transaction("write") as tables:  # As re-embedding leaves them.
        tables.put_templates(tables.require("Ada").key, {})
    sign_in(page, view="People")
    says(page, "#people", "needs a new scan")
    choose(page, "Ada")
    says(page, "#scans", "Not usable")


def test_names_stay_text_and_renaming_keeps_the_focus(page, gallery, enrol, frames):
    enrol("first", frames[0][0])
    sign_in(page, view="People")
    choose(page, "first")
    for name in ["<img src=x>", "O'Brien", "李雷", "a/b?c#d"]:
        page.fill("#new-name", name)
        page.keyboard.press("Enter")
        for place in ("#people bdi", "#person-title"):
            expect(page.locator(place)).to_have_text(name)
        expect(page.locator("#new-name")).to_be_focused()
        assert gallery.names() == [name]


def test_a_token_is_made_used_at_a_kiosk_logged_and_revoked(page, gallery, enrol, frames, files):
    enrol("Ada", frames[0][0])
    enrol("Bo", frames[1][0])
    page.clock.install()
    sign_in(page, view="Tokens")
    page.fill("#token-name", "Front door")
    button(page, "Make token").click()
    secret = page.input_value("#secret")
    button(page, "Sign out").click()

    sign_in(page, secret)
    expect(page.locator("nav a")).to_have_count(0)
    answers(page, "Welcome, Bo", files["bo1"])
    answers(page, "Not recognised", files["cy0"])
    answers(page, "Welcome, Ada", files["ada1"])
    page.clock.fast_forward(11_000)
    answers(page, "Ready")
    page.route("**/identify", lambda route: route.abort(), times=1)
    page.set_input_files("#files", files["ada1"])
    expect(button(page, "Try again")).to_be_visible()
    page.clock.fast_forward(11_000)
    answers(page, "Ready")
    button(page, "Sign out").click()

    gallery.remove("Bo")
    sign_in(page, view="Log")
    rows = page.locator("#entries tr", has_text="identified")
    expect(rows).to_contain_text(["AdaFront door", "a removed personFront door"])
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    assert "token:Front door,identified,Ada" in download.value.path().read_text("utf-8-sig")
    page.get_by_label("Days to keep entries").fill("7")
    button(page, "Save").click()
    says(page, "main", "kept for 7 days")
    go(page, "Tokens")
    button(page, "Revoke Front door").click()
    says(page, "main", "no named tokens")
    assert (gallery.tokens(), gallery.log_days()) == ([], 7)


def play(page, door, frames, until):
    """Send the frames over and over, at a pace that the page can follow, until this shows."""
    for number in range(2000):
        door.update(frames[number % len(frames)], time.monotonic())
        page.wait_for_timeout(30)
        if page.locator(until).count():
            return
    pytest.fail(f"{until} never showed.")


def test_the_live_view_follows_a_camera_and_enrols_from_it(page, served, gallery, turns):
    name = "<b>Ada</b>"
    sign_in(page, gallery.create_token("desk", "enrol"), "Live")
    says(page, "#waiting", "No camera is connected")
    expect(button(page, "Start")).to_be_disabled()
    with RemoteTracker(served[1], gallery.create_token("Front door", "identify")) as door:
        play(page, door, turns[0][:1], ".track.unknown")
        says(page, "select", "Front door")
        frame, box = (page.locator(part).bounding_box() for part in ("#frame", ".track"))
        left = (box["x"] - frame["x"]) / frame["width"] * 640
        assert left == pytest.approx(door.tracks[0].box_px[0], abs=3)
        page.fill("#name", name)
        button(page, "Start").click()
        play(page, door, turns[0][:1], "#prompt:has-text('your left')")
        button(page, "Cancel").click()
        button(page, "Start").click()
        play(page, door, turns[0], "#ended")
        says(page, "#ended", f"Enrolled {name} from 9 frames")
        play(page, door, turns[0][:1], ".track.named")
        says(page, ".track", name)
        says(page, "#visits", f"{name} was identified")
        page.fill("#name", "Ben")
        button(page, "Start").click()
        play(page, door, turns[0][:1], "#prompt:has-text('your left')")
    says(page, "#ended", "Ben was not enrolled. The camera was disconnected")
    says(page, "#waiting", "No camera is connected")
    assert gallery.names() == [name]
    gallery.revoke_token("desk")
    says(page, "main", "no longer accepts your token")


def test_the_label_of_a_face_that_fills_the_picture_is_in_view(page, served, frames):
    depth = read_depth(frames[0][0])
    row = int(depth.shape[0] / 2 + 40)
    camera = Camera(CAMERA.fx, CAMERA.fy, depth.shape[1] / 2, depth.shape[0] / 2, is_crop=True)
    sign_in(page, view="Live")
    with RemoteTracker(served[1], "full") as door:
        play(page, door, [Scan.from_depth(depth[:row], camera)], ".track")
        expect(page.locator(".track span")).to_be_in_viewport(ratio=0.9)


def test_on_a_phone_each_answer_comes_into_view(page, files):
    page.set_viewport_size(NARROW)
    sign_in(page)
    answers(page, "Unknown", files["ada0"])
    page.locator(".compare").scroll_into_view_if_needed()
    expect(page.locator("#answer")).not_to_be_in_viewport()
    answers(page, "Same person", files["ada1"], chooser="#other")
    expect(page.locator("#answer")).to_be_in_viewport(ratio=1)


def test_the_enrol_role_is_offered_only_what_it_may_do(page, gallery, enrol, frames):
    enrol("Ada", *frames[0][:2])
    sign_in(page, gallery.create_token("desk", "enrol"), "People")
    expect(page.locator("nav a")).to_have_text(["Identify", "Live", "People"])
    choose(page, "Ada")
    expect(page.locator("#person button")).to_have_text(["Close", "Save"])


def test_every_screen_is_accessible_wide_and_narrow(
    page, served, gallery, enrol, frames, files, turns
):
    """NASION_ALL_SCREENSHOTS keeps a picture of each as well."""
    for name, own in {"Grace Okafor": 0, "Émile de Vries": 1, "Priya Khan": 3}.items():
        enrol(name, *frames[own][:2])
    enrol("Ada Lindqvist", frames[2][0])
    gallery.update("Grace Okafor", outside_id="E-1042", expires=date(2099, 6, 30))
    door = gallery.create_token("Front door", "identify")

    def check(screen, **manual):
        for shape, size in {"narrow": NARROW, "wide": WIDE}.items():
            page.set_viewport_size(size)
            page.evaluate("scrollTo(0, 0)")
            found = Axe().run(page).response["violations"]
            assert [(v["id"], v["nodes"][0]["html"]) for v in found] == []
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
            if shape == "narrow":
                controls = page.locator("button:visible, .button:visible, select:visible")
                assert min(controls.evaluate_all("all => all.map(one => one.offsetHeight)")) >= 44
                for answer in page.locator("#answer:visible, #reason:visible").all():
                    expect(answer).to_be_in_viewport(ratio=1)
            if (folder := os.environ.get("NASION_SCREENSHOTS")) and shape in manual:
                page.screenshot(path=Path(folder, manual[shape]), full_page=True)
            if folder := os.environ.get("NASION_ALL_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{screen}-{shape}.png"), full_page=True)

    page.goto("/")
    check("sign-in")
    sign_in(page)
    check("empty")
    with page.expect_file_chooser() as chooser:
        page.locator(".stage").click()
    chooser.value.set_files(frames[2][1])
    answers(page, "Which camera took this?")
    check("camera")
    answers(page, "Ada Lindqvist", CAMERA_FILE, chooser="#scan-intrinsics")
    check("identify", wide="page.png", narrow="page-narrow.png")
    page.set_input_files("#other", [files["cut"], files["bo0"]])
    says(page, "#caption", "grey")
    enrol_as(page, "Priya Khan")
    expect(button(page, "Enrol anyway")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    check("compare")
    page.emulate_media(color_scheme="light")
    button(page, "Dismiss").click()
    go(page, "Live")
    says(page, "#waiting", "No camera")
    check("no-camera")
    gallery.enroll("Ben Adeyemi", turns[1][::4], force=True)
    with RemoteTracker(served[1], door) as camera:
        rng = np.random.default_rng(0)
        pair = [Walker(head(n), rng, from_mm=700, aside_mm=x) for n, x in ((1, -210), (2, 230))]
        scene = [frame_at(0.5, pair, rng)]
        play(page, camera, scene, "#frame:has(.named):has(.unknown)")
        check("live", wide="page-live.png")
        page.fill("#name", "Chloe")
        button(page, "Start").click()
        play(page, camera, scene, "#prompt:has-text('One person only')")
        check("guided")
    gallery.remove("Ben Adeyemi")
    go(page, "People")
    says(page, "#people", "Grace")
    check("people")
    choose(page, "Grace Okafor")
    expect(page.locator("#scans li")).to_have_count(2)
    check("person", wide="page-person.png")
    go(page, "Log")
    says(page, "#entries", "identified")
    check("log")
    go(page, "Tokens")
    page.fill("#token-name", "Reception")
    button(page, "Make token").click()
    says(page, "#tokens", "Reception")
    check("tokens")
    button(page, "Sign out").click()
    sign_in(page, door)
    answers(page, "Welcome, Ada Lindqvist", frames[2][1])
    check("kiosk")


def test_the_api_reference_renders_offline_and_preselects_no_camera(page):
    page.goto("/docs")
    page.locator(".opblock-summary-path", has_text="/identify").click()
    button(page, "Try it out").click()
    expect(page.locator("[data-property-name=camera] select")).to_have_value("")
