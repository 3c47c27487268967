"""The time from starting `irisure review` on a large run until Chromium shows its first thumbnail."""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from corpus import print_table
from PIL import Image
from playwright.sync_api import sync_playwright
from run_cache import run_command

import irisure


def write_large_run(directory: Path, row_count: int) -> Path:
    """Repeat the row of one image with random probabilities. Only the worst row's image exists."""
    image, run = directory / "eye.png", directory / "run"
    Image.fromarray(irisure.render_eye().image).save(image)
    run_command("segment", image, "-o", run)
    with (run / "results.csv").open(newline="", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    with (run / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([row, (row | {"verdict": "reject", "p_correct": 0}).values()])
        csv.writer(file).writerows(
            (row | {"image": f"images/{index // 100}/{index}.png", "p_correct": f"{probability:.4f}"}).values()
            for index, probability in enumerate(np.random.default_rng(0).uniform(0.9, 1, row_count - 1))
        )
    return run


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
        run = write_large_run(Path(directory), options.rows)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page, start = browser.new_page(), time.perf_counter()
            command = [sys.executable, "-m", "irisure", "review", run, "--no-browser"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    url, listening = server.stdout.readline().split()[-1], time.perf_counter()
                    page.goto(url)
                    page.wait_for_selector("figure image")
                    rows.append([f"{end - start:.2f}" for end in (listening, time.perf_counter())])
                finally:
                    server.terminate()
            page.close()
    print_table(["seconds until the address", "until the first thumbnail"], rows)
