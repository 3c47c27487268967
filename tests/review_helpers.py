"""A small run, and a review server for it."""

import json
from contextlib import contextmanager
from dataclasses import replace
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from helpers import invoke_cli, save_image, write_video

from irisure import EyeScene, render_eye
from irisure.review.server import ReviewServer
from irisure.review.session import ReviewSession

SCENE = EyeScene(1, size=(240, 180), iris_radius=48, blur=0.5, openness=0.85, lashes=0.2)
FRAME_COUNT, BLINK_FRAMES = 24, (11, 12)


def create_run(directory, names, *options):
    """Segment one eye under each name, a blank image and a video with a blink, into `directory`/run."""
    image = render_eye(SCENE).image
    for index, name in enumerate(names):
        save_image(directory / "images" / name, np.roll(image, index, axis=1))
    save_image(directory / "images" / "blank.png", np.full_like(image, 120))
    closed = render_eye(replace(SCENE, openness=0)).image
    write_video(directory / "video.mp4", [closed if index in BLINK_FRAMES else image for index in range(FRAME_COUNT)])
    segment_inputs(directory, *options)
    return directory


def segment_inputs(directory, *options):
    invoke_cli(directory, "segment", "images", "video.mp4", "-o", "run", "--jobs", 1, *options)


@contextmanager
def serve_run(run):
    server = ReviewServer(ReviewSession(run))
    thread = Thread(target=server.serve)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


def send_request(url, body=None, **headers):
    """Return the response's JSON, or its bytes. With a `body`, the request is a POST."""
    request = Request(url, None if body is None else json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response) if response.headers["content-type"] == "application/json" else response.read()
