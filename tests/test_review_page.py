"""The front end of `review` and `report` in Chromium, used as a person would use it."""

import re
import shutil
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from helpers import invoke_cli, read_csv, write_video
from playwright.sync_api import expect, sync_playwright
from review_helpers import BLINK_FRAMES, FRAME_COUNT, SCENE, create_run, serve_run

from irisure import render_eye
from irisure.runs.reviews import read_reviews

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
expect.set_options(timeout=20_000)

MARKUP_NAME = "<img src=x onerror=alert(1)>\",&'.png" if sys.platform != "win32" else "&'.png"
IMAGE_NAMES = [MARKUP_NAME, *(f"eye{index}.png" for index in range(5))]
ROW_COUNT = len(IMAGE_NAMES) + 1 + FRAME_COUNT
BUSY = "body[aria-busy], #progress[aria-busy=true], #stage[aria-busy=true]:visible, .placeholder:empty:visible"
both_modes = pytest.mark.parametrize("mode", ["review", "report"])

# Returns the visible texts whose WCAG contrast with their background is under 4.5.
LIST_LOW_CONTRAST_TEXTS = """() => {
  const parseColor = (color) => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = (color) => parseColor(color).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0.05);
  const getBackground = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return parseColor(color)[3] === 0 ? getBackground(element.parentElement) : color;
  };
  return [...document.querySelectorAll("body *:not(:disabled)")]
    .filter((element) => element.checkVisibility() && [...element.childNodes].some((node) => node.data?.trim()))
    .filter((element) => {
      const color = getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"];
      return Math.abs(Math.log(getLuminance(color) / getLuminance(getBackground(element)))) < Math.log(4.5);
    })
    .map((element) => element.textContent);
}"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = create_run(tmp_path_factory.mktemp("page"), IMAGE_NAMES)
    invoke_cli(directory, "report", "run", "--pictures", 3, "--jobs", 1)
    (directory / "run" / "report.html").rename(directory / "short.html")
    invoke_cli(directory, "report", "run", "--jobs", 1)
    return directory / "run"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, run):
    """`open_page(mode)` opens a tab. Afterwards, no tab may have had an error, a dialog or a foreign request."""
    shutil.rmtree(run / "review", ignore_errors=True)
    problems = []
    with ExitStack() as stack:
        server = stack.enter_context(serve_run(run))
        context = stack.enter_context(browser.new_context(viewport={"width": 1366, "height": 768}))
        urls = {"review": server.url, "report": (run / "report.html").as_uri()}
        urls["short"] = (run.parent / "short.html").as_uri()
        allowed = (*urls.values(), "data:", "blob:")
        context.on("request", lambda request: request.url.startswith(allowed) or problems.append(request.url))
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))

        def open_page(mode="review", fragment=""):
            page = context.new_page()
            page.goto(urls[mode] + fragment)
            return wait_until_idle(page)

        yield open_page
    assert problems == []


def wait_until_idle(page):
    expect(page.locator(BUSY)).to_have_count(0)
    return page


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        wait_until_idle(page)


def get_selected_name(page):
    return page.locator("figure.selected bdi").text_content()


def download_labels(page):
    """Return each label as it is in labels.csv, by the name on its card."""
    with page.expect_download() as download:
        page.get_by_text("Download labels.csv", exact=True).click()
    rows = read_csv(download.value.path())
    return {row["image"] + (row["frame"] and f" #{row['frame']}"): row["correct"] for row in rows}


def upload_labels(page, text):
    page.set_input_files("#labels-file", {"name": "mine.csv", "mimeType": "text/csv", "buffer": text.encode()})


def drag_element(page, element, dx, dy):
    box = element.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx, y + dy, steps=2)
    page.mouse.up()
    wait_until_idle(page)


def get_view_box(page):
    return list(map(float, page.locator("#stage").get_attribute("viewBox").split()))


@both_modes
def test_keys_label_only_the_card_on_screen(open_page, mode):
    page = open_page(mode)
    worst = get_selected_name(page)
    page.get_by_text("Best first").click()
    best = get_selected_name(wait_until_idle(page))
    press_keys(page, "r")
    assert best != worst
    assert download_labels(page) == {best: "1"}

    page.mouse.move(700, 300)
    page.mouse.wheel(0, 900)
    expect(page.locator("figure.selected")).not_to_be_in_viewport()
    press_keys(wait_until_idle(page), "w")
    expect(page.locator("#message")).to_contain_text("Nothing was labeled")
    expect(page.locator("figure.selected .preview")).to_be_in_viewport(ratio=0.75)
    name = get_selected_name(page)
    expect(page).to_have_url(re.compile(f"row={page.locator('figure.selected').get_attribute('data-row')}$"))
    page.reload()
    expect(wait_until_idle(page).locator("figure.selected")).to_be_in_viewport(ratio=0.9)
    press_keys(page, "w")
    assert download_labels(page) == {best: "1", name: "0"}

    button = page.locator("figure.selected .right").bounding_box()
    press_keys(page, "z")
    page.mouse.click(min(button["x"], 1000) + 5, button["y"] + 5)
    assert len(download_labels(page)) == 2


@both_modes
def test_held_key_search_text_and_end_of_list_add_no_label(open_page, mode):
    page = open_page(mode)
    page.locator("#search").press_sequentially("rwu")
    expect(page.locator("#no-results")).to_be_visible()
    page.fill("#search", "images/eye")
    press_keys(page, "Enter")
    page.get_by_text("Input order").click()
    for _ in range(4):
        wait_until_idle(page).keyboard.down("r")
    page.keyboard.up("r")
    assert download_labels(page) == {"images/eye0.png": "1"}
    page.click("#label-unlabeled")
    press_keys(wait_until_idle(page), "r", "ArrowLeft", "u", "End", "w", "r", "r")
    assert download_labels(page) == {"images/eye0.png": "1", "images/eye4.png": "0"}
    press_keys(page, "Control+z", "Control+z")
    assert download_labels(page) == {"images/eye0.png": "1", "images/eye1.png": "1"}
    assert get_selected_name(page) == "images/eye1.png"
    press_keys(page, "Control+Shift+z")
    assert download_labels(page) == {"images/eye0.png": "1"}


@both_modes
def test_tabs_share_labels_and_back_restores_the_filter(open_page, mode):
    older, newer = open_page(mode), open_page(mode, "#search=blank")
    press_keys(newer, "r")
    expect(older.locator("#label-right .count")).to_have_text("1")
    older.click("#verdict-accept")
    older.fill("#search", "&")
    assert older.locator("figure bdi").all_text_contents() == [f"images/{MARKUP_NAME}"]
    press_keys(wait_until_idle(older), "Enter", "w")
    assert download_labels(older) == {"images/blank.png": "1", f"images/{MARKUP_NAME}": "0"}
    older.go_back()
    expect(older.locator("#search")).to_have_value("")
    expect(older.locator("#verdict-accept")).to_have_attribute("aria-pressed", "true")
    older.go_back()
    expect(older.locator("#verdict-accept")).to_have_attribute("aria-pressed", "false")
    expect(older.locator("#result-count")).to_have_text(f"{ROW_COUNT} results")


@both_modes
def test_labels_file_is_loaded_as_spreadsheets_save_it(open_page, mode):
    page = open_page(mode)
    quoted = MARKUP_NAME.replace('"', '""')
    rows = ["My labels", "Correct;Frame;Image", "yes;NA;eye1.png", ";;", "0;3,0;C:\\data\\video.mp4", ";;eye2.png"]
    upload_labels(page, "\ufeff" + "\r\n".join([*rows, f'FALSE;;"images/{quoted}"', "1;;other.png"]))
    expect(page.locator("#message")).to_have_text("mine.csv: 3 labels loaded, 1 matched no result.")
    expected = {"images/eye1.png": "1", "video.mp4 #3": "0", f"images/{MARKUP_NAME}": "0"}
    for text, cause in (("eye3.png,1\neye4.png,maybe", "not 1 or 0"), ("eye3.png,1\neye3.png,0", "both right and")):
        upload_labels(page, f"image,correct\n{text}")
        expect(page.locator("#message")).to_contain_text(cause)
    upload_labels(page, "image;frame;correct\nvideo.mp4;1,000;1")
    expect(page.locator("#message")).to_contain_text("without digit grouping")
    assert download_labels(page) == expected
    press_keys(page, "Control+z")
    assert download_labels(page) == {}


def test_report_searches_the_whole_run_after_suggestions(open_page):
    page = open_page("short")
    expect(page.locator("#omitted-count")).to_have_text(str(ROW_COUNT - 3))
    press_keys(page, "n")
    page.fill("#search", "video")
    expect(page.locator("#result-count")).to_have_text(f"{FRAME_COUNT} of {ROW_COUNT} results")
    press_keys(page, "Enter", "End", "ArrowLeft", "r")
    expect(page.locator("figure.selected")).to_contain_text("In the run, but not in this report")
    assert download_labels(page) == {}


def test_report_reads_labels_that_the_first_release_stored(open_page):
    page = open_page("report", "#search=eye2")
    page.evaluate("""() => {
      const { storageKey, items } = JSON.parse(document.getElementById("report").textContent);
      const { key, image } = items.find((item) => item.image.includes("eye2"));
      const stale = { image: "images/eye3.png", frame: null, eye: "", correct: 1 };
      const labels = { [key]: { image, frame: null, eye: "", correct: 0 }, "other ellipses": stale };
      localStorage.setItem(`irisure-${storageKey}`, JSON.stringify(labels));
    }""")
    page.reload()
    assert download_labels(wait_until_idle(page)) == {"images/eye2.png": "0"}


def test_viewer_zooms_to_pixels_and_saves_dragged_outlines(open_page, run):
    def read_review():
        return next(review for review in read_reviews(run) if review.automatic.name == "images/eye0.png")

    page, eye = open_page("review", "#search=eye0"), render_eye(SCENE)
    page.click(".preview")
    _, top, width, height = get_view_box(wait_until_idle(page))
    assert top + height / 2 == pytest.approx(eye.iris.y, abs=2)
    assert 2 * eye.iris.a < height < 3.2 * eye.iris.a
    assert page.locator("#parts th").all_text_contents() == ["Overall", "Pupil", "Limbus", "Eyelids"]
    page.mouse.move(500, 400)
    page.mouse.wheel(0, -3000)
    expect(page.locator("#zoom")).to_have_text("6400%")
    left = get_view_box(page)[0]
    drag_element(page, page.locator("#stage"), 128, 0)
    assert get_view_box(page)[0] == pytest.approx(left - 2)
    press_keys(page, "f", "m")
    assert [page.locator(f"#stage {layer}").is_visible() for layer in (".mask", ".outlines")] == [False, True]
    press_keys(page, "m", "o")
    assert [page.locator(f"#stage {layer}").is_visible() for layer in (".mask", ".outlines")] == [True, False]

    press_keys(page, "e")
    scale = page.locator("#stage").bounding_box()["width"] / width
    drag_element(page, page.locator(".handle.pupil_boundary").first, 10 * scale, 0)
    widened = read_review()
    assert widened.corrected.pupil.x == pytest.approx(widened.automatic.pupil.x + 5, abs=0.3)
    assert widened.corrected.pupil.a == pytest.approx(widened.automatic.pupil.radius + 5, abs=0.7)
    expect(page.locator("#assessment-title")).to_have_text("Assessment of your correction")
    drag_element(page, page.locator(".handle.upper_lid").nth(2), 0, 30 * scale)
    assert read_review().corrected.mask.read_bytes() != widened.corrected.mask.read_bytes()
    press_keys(page, "r")
    assert read_review().label is False
    press_keys(page, "Control+z")
    assert read_review().correction_id == widened.correction_id

    press_keys(page, "c")
    page.click("#stage")
    wait_until_idle(page)
    assert read_review().corrected.pupil.distance_to(widened.automatic.pupil) < 1.5
    page.click("#discard")
    wait_until_idle(page)
    assert (read_review().corrected, read_review().label) == (None, None)


def test_missed_eye_is_drawn_from_a_click(open_page, run):
    page = open_page("review", "#search=blank")
    press_keys(page, "c")
    page.click("#stage", position={"x": 400, "y": 300})
    expect(page.locator("#message")).to_contain_text("No eye was found")
    assert not any(review.corrected for review in read_reviews(run))
    drag_element(page, page.locator(".handle.iris_boundary").first, 20, 0)
    (review,) = (review for review in read_reviews(run) if review.corrected)
    assert (review.automatic.verdict, review.record.verdict) == ("no_eye", "accept")


@both_modes
def test_chart_marks_the_blink_and_goes_to_a_clicked_frame(open_page, mode):
    page = open_page(mode)
    page.click("#tracks button")
    assert {"Time (s)", "diameter (px)", "0.5"} <= set(page.locator("#chart text").all_text_contents())
    blink = page.locator("#chart .blink").bounding_box()
    page.mouse.click(blink["x"] + blink["width"] / 2 - 3, blink["y"] + 10)
    expect(page.locator("#viewer-name")).to_have_text(f"video.mp4 #{BLINK_FRAMES[0]}")
    press_keys(page, "ArrowRight", ".", ".", ",")
    expect(page.locator("#viewer-name")).to_have_text(f"video.mp4 #{BLINK_FRAMES[0] + 2}")
    expect(page.locator("#chart-position")).to_have_text("frame 13, 0.520 s")


def test_pupils_of_two_eyes_have_their_own_charts_and_corrections(browser, run_cli, tmp_path):
    image = render_eye(SCENE).image
    write_video(tmp_path / "face.mp4", [np.hstack([image, image])] * 4)
    boxes = ("--roi", "0,0,240,180", "--roi", "240,0,240,180")
    run_cli("segment", "face.mp4", "-o", "run", "--target", "pupil", "--jobs", 1, *boxes)
    with serve_run(tmp_path / "run") as server, browser.new_page() as page:
        page.goto(server.url)
        page.locator("#tracks button").nth(1).click()
        press_keys(wait_until_idle(page), "e", ".")
        expect(page.locator("#viewer-name")).to_have_text("face.mp4 #1 eye 2")
        assert page.locator("#parts th").all_text_contents() == ["Overall", "Pupil"]
        expect(page.locator(".handle")).to_have_count(4)
        drag_element(page, page.locator(".handle").first, 30, 0)
    (record,) = (review.record for review in read_reviews(tmp_path / "run") if review.corrected)
    assert (record.frame, record.eye, record.iris, record.pupil.x > 240) == (1, "2", None, True)


def test_texts_have_enough_contrast_in_both_schemes(open_page):
    page = open_page("review", "#order=row&search=video")
    for key in ("r", "w", "z", "ArrowLeft", "?"):
        press_keys(page, key)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LIST_LOW_CONTRAST_TEXTS) == []
