"""Prints the CPU seconds that a peer takes per item. `speed.py` runs this in the peers' own interpreter.

    peers.py images MIN_IRIS_RADIUS MAX_IRIS_RADIUS < list of image files
    peers.py frames FRAMES.npy

It needs OpenCV, SciPy and `pip install --no-deps cheshm==2.5.0`, which has no wheel for Python 3.14.
"""

import sys
import time

import cv2
import numpy as np
from cheshm.limbus_detectors.daugman.active_contour import detect_limbus
from cheshm.pupil_detectors import PuRe, PuReST


def time_images(min_radius: str, max_radius: str) -> float:
    """cheshm decodes each file and finds the pupil and the limbus. It has no eyelids, no mask and no verdict."""
    paths, start = sys.stdin.read().splitlines(), time.process_time()
    for path in paths:
        image = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        if pupil := PuRe.detect_pupil(image):
            detect_limbus(image, pupil["ellipse"][0], r_min=int(min_radius), r_max=int(max_radius))
    return (time.process_time() - start) / len(paths)


def time_frames(path: str) -> float:
    """PuReST tracks the pupil through frames that are already decoded."""
    frames, tracker = np.load(path), PuReST.PuReST()
    start = time.process_time()
    for frame in frames:
        tracker.detect(frame)
    return (time.process_time() - start) / len(frames)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print({"images": time_images, "frames": time_frames}[sys.argv[1]](*sys.argv[2:]))
