"""Time and memory of every feature, from the command line and from Python, beside the time of decoding alone.

The part `features` uses the first dataset with iris masks. `speed.py` compares with other tools.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from corpus import create_parser, get_model_option, list_images, load_datasets, load_entries, print_table
from phone import WIDTHS_PER_IRIS, save_scene
from PIL import Image
from rendered_video import write_reflex_video
from run_cache import get_cache_directory
from timing import Cost, configure_environment, measure_calls, measure_command, run_in_subprocess

import irisure
from irisure.io.video import count_frames
from irisure.runs.executor import get_core_count

OPEN_IRIS_SCRIPT = """
import time, numpy as np, iris
rng = np.random.default_rng(0)
def create_template():
    create_planes = lambda probability: [rng.random((16, 256, 2)) < probability for _ in range(2)]
    return iris.IrisTemplate(iris_codes=create_planes(0.5), mask_codes=create_planes(0.8), iris_code_version="v0.1")
matcher, first, second = iris.HammingDistanceMatcher(), create_template(), create_template()
start = time.perf_counter()
for _ in range(300):
    matcher.run(first, second)
print(300 / (time.perf_counter() - start))
"""
_path_counter = count()


def create_unique_path() -> Path:
    return work_directory / str(next(_path_counter))


def create_symlink_directory(files: Sequence[Path], total: int) -> Path:
    """Create a directory of `total` symlinks, cycling through `files`."""
    directory = create_unique_path()
    for index, file in enumerate(islice(cycle(files), total)):
        link = directory / f"{index // len(files):03}" / file.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file.resolve())
    return directory


def measure_segment(source: Path, *extra_arguments: object, jobs: int = 1, run_directory: Path | None = None) -> Cost:
    return measure_command(
        "segment", source, "-o", run_directory or create_unique_path(), "--jobs", jobs, *model_option, *extra_arguments
    )


def decode_image(path: Path) -> None:
    Image.open(path).load()


def segment_image(path: Path, attribute: str = "verdict", **settings: object) -> None:
    result = irisure.segment(path, **settings)
    getattr(result, attribute)
    if result.segmentation:
        result.segmentation.mask.any()


def assess_masks(path: Path, mask_directories: Sequence[Path], model: Path | None) -> None:
    masks = [directory / f"{path.stem}.png" for directory in mask_directories]
    irisure.select(path, masks, model=model) if masks[1:] else irisure.check(path, masks[0], model=model)


def format_batch_cost(single: Cost, batch: Cost, image_count: int, decode_seconds: float) -> list[str]:
    """Format the cells: wall time for one image, image count, CPU ms per image, its ratio to decoding, peak MB."""
    seconds = (batch.cpu - single.cpu) / (image_count - 1)
    times = [f"{1000 * seconds:.2f}", f"{seconds / decode_seconds:.1f}"]
    return [f"{single.wall:.2f}", f"{image_count:,}", *times, f"{batch.megabytes:.0f}"]


def format_call_cost(cost: Cost | None) -> list[str]:
    return [f"{1000 * cost.cpu:.2f}", f"{cost.megabytes:.0f}"] if cost else ["", ""]


def write_own_masks(images: Sequence[Path]) -> Path:
    run_directory = create_unique_path()
    measure_segment(create_symlink_directory(images, len(images)) / "000", run_directory=run_directory)
    return run_directory / "masks"


def benchmark_features() -> None:
    groups = ([entry for entry in group if entry.truth] for group in load_datasets(options).values())
    entries, model = next(filter(None, groups), []), options.model
    if not entries:
        sys.exit("the part `features` needs a dataset with masks in the manifest's `truth` column")
    images, ground_truth_paths = [entry.image for entry in entries], [entry.truth for entry in entries]
    tools = options.masks or [write_own_masks(images)] * 3
    decode_seconds, rows = measure_calls(decode_image, images).cpu, []

    def create_mask_options(mask_directories: Sequence[Path], total: int) -> list[object]:
        sets = ([directory / f"{path.stem}.png" for path in images] for directory in mask_directories)
        return [argument for files in sets for argument in ("--masks", create_symlink_directory(files, total))]

    def add_row(title: str, create_arguments, call=None, total: int = options.count) -> None:
        """Measure one feature. `create_arguments(image_count)` returns its command-line arguments."""
        single, batch = (measure_command(*create_arguments(size)) for size in (1, total))
        call_cost = call and measure_calls(call, images[:total])
        rows.append([title, *format_batch_cost(single, batch, total, decode_seconds), *format_call_cost(call_cost)])

    def add_batch_row(title: str, arguments: list[str], call=None, total: int = options.count, masks=()) -> None:
        def create_arguments(size: int) -> list[object]:
            inputs = [create_symlink_directory(images, size), *create_mask_options(masks, size)]
            return [*arguments, *inputs, "-o", create_unique_path(), "--jobs", 1, *model_option]

        add_row(title, create_arguments, call, total)

    segment, reduced_count = partial(segment_image, model=model), max(options.count // 10, 2)
    add_batch_row("`segment`", ["segment"], segment)
    for name in ("quality", "features"):
        add_batch_row(f"`--{name}`", ["segment", f"--{name}"], partial(segment, attribute=name))
    add_batch_row("`--overlays`", ["segment", "--overlays"], total=reduced_count)
    add_batch_row("`--assessor mahadeo`", ["segment", "--assessor", "mahadeo"], partial(segment, assessor="mahadeo"))
    for name in ("mahadeo", "hu"):
        add_batch_row(f"`--method {name}`", ["segment", "--method", name], partial(segment, method=name), reduced_count)
    for title, command, masks in (("`check`", "check", tools[:1]), (f"`select` of {len(tools)}", "select", tools)):
        add_batch_row(title, [command], partial(assess_masks, mask_directories=masks, model=model), masks=masks)
    add_batch_row("`encode`", ["encode"], partial(irisure.encode, model=model))
    runs = {size: create_unique_path() for size in (1, options.count)}
    ground_truth = {size: create_symlink_directory(ground_truth_paths, size) for size in runs}
    for size, run_directory in runs.items():
        measure_segment(create_symlink_directory(images, size), run_directory=run_directory, jobs=get_core_count())
    add_row(
        "`match` of two runs",
        lambda size: ["match", runs[size], runs[size], "--top", 1, "-o", create_unique_path(), "--jobs", 1],
    )
    add_row("`report`", lambda size: ["report", runs[size], "--pictures", size, "--jobs", 1])
    add_row(
        "`evaluate`", lambda size: ["evaluate", runs[size], "--truth", ground_truth[size], "-o", create_unique_path()]
    )
    for kind in ("coco", "iso", "osiris"):
        add_row(
            f"`export --to {kind}`",
            lambda size, kind=kind: ["export", runs[size], "--to", kind, "-o", create_unique_path()],
        )
    header = ["feature", "one image, s", "images", "CPU ms each", f"times decoding ({1000 * decode_seconds:.2f} ms)"]
    print_table([*header, "MB", "Python, CPU ms each", "MB"], rows)


def write_face_images(directory: Path, entries: list) -> list[Path]:
    eyes, backgrounds = [entry for entry in entries if entry.iris], [entry for entry in entries if not entry.shows_eye]
    directory.mkdir()
    rng, paths = np.random.default_rng(1), [directory / f"{index}.jpg" for index in range(24)]
    for path, widths in zip(paths, cycle(WIDTHS_PER_IRIS)):
        save_scene(path, eyes, backgrounds, widths, rng)
    return paths


def benchmark_sizes() -> None:
    groups = {}
    for dataset, entries in load_datasets(options).items():
        with Image.open(entries[0].image) as first:
            groups[f"{dataset}, {first.width}×{first.height}"] = list_images(entries)
    groups["12 megapixels, a face"] = run_in_subprocess(write_face_images, create_unique_path(), load_entries(options))
    rows = []
    for title, images in groups.items():
        total = options.count if len(images) > 100 else 4 * len(images)
        single, batch = (measure_segment(create_symlink_directory(images, size)) for size in (1, total))
        decode_seconds = measure_calls(decode_image, images).cpu
        call_cost = measure_calls(partial(segment_image, model=options.model), images)
        rows.append([title, *format_batch_cost(single, batch, total, decode_seconds), *format_call_cost(call_cost)])
    header = ["`segment`", "one image, s", "images", "CPU ms each", "times decoding", "MB"]
    print_table([*header, "Python, CPU ms each", "MB"], rows)


def store_random_codes(directory: Path) -> None:
    probe, rng = irisure.encode(irisure.render_eye().image), np.random.default_rng(0)
    irisure.save_templates([probe], directory / "probe")
    for name, total in (("million", 1_000_000), ("few", 3000)):
        codes = (rng.integers(2**32, size=probe.code.shape, dtype=np.uint32) for _ in range(total))
        irisure.save_templates(
            (replace(probe, code=code, image=str(index)) for index, code in enumerate(codes)), directory / name
        )


@cache
def load_gallery(directory: Path) -> irisure.Gallery:
    return irisure.load_templates(directory)


def search_gallery(directory: Path, threads: int) -> None:
    (probe,) = load_gallery(directory / "probe")
    irisure.search(probe, load_gallery(directory / "million"), threads=threads)


def benchmark_matching() -> None:
    run_in_subprocess(store_random_codes, codes := create_unique_path())
    costs = {
        f"`irisure.search`, threads: {threads}": (1e6, measure_calls(partial(search_gallery, threads=threads), [codes]))
        for threads in (1, get_core_count())
    }
    top = measure_command(
        "match", codes / "probe", codes / "million", "--top", 5, "-o", create_unique_path(), "--jobs", 1
    )
    costs["`match --top 5 --jobs 1`, one against a million, with start-up"] = 1e6, top
    pairs = measure_command("match", codes / "few", "-o", create_unique_path(), "--jobs", 1)
    costs["`match --jobs 1`, all pairs of 3,000 into a file"] = 4_498_500, pairs
    rows = [[title, f"{total / cost.wall:,.0f}", f"{cost.megabytes:.0f}"] for title, (total, cost) in costs.items()]
    if options.open_iris:
        rate = float(subprocess.check_output([options.open_iris, "-c", OPEN_IRIS_SCRIPT]))
        rows.append(["open-iris's matcher, one core", f"{rate:,.0f}", ""])
    print_table(["comparisons, rotation search included", "a second", "MB"], rows)


def benchmark_scale() -> None:
    images = list_images(next(iter(load_datasets(options).values())))
    core_count, run_directory = get_core_count(), create_unique_path()
    small_directory, large_directory = (
        create_symlink_directory(images, options.large // divisor) for divisor in (10, 1)
    )
    video = options.video or write_reflex_video(get_cache_directory(options))
    costs = {"`irisure --version`": measure_command("--version")}
    for jobs in (1, core_count):
        costs[f"a video of {count_frames(str(video)):,} frames, `--jobs {jobs}`"] = measure_segment(video, jobs=jobs)
    for jobs in (1, core_count):
        costs[f"{options.large // 10:,} images, `--jobs {jobs}`"] = measure_segment(small_directory, jobs=jobs)
    costs[f"{options.large:,} images, `--jobs {core_count}`"] = measure_segment(
        large_directory, jobs=core_count, run_directory=run_directory
    )
    costs["the same again, all done"] = measure_segment(large_directory, jobs=core_count, run_directory=run_directory)
    costs["`report` of that run"] = measure_command("report", run_directory)
    rows = [[title, f"{cost.wall:.2f}", f"{cost.megabytes:.0f}"] for title, cost in costs.items()]
    if browser := shutil.which("chromium"):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as driver:
            page, start = driver.chromium.launch(executable_path=browser).new_page(), time.perf_counter()
            page.goto((run_directory / "report.html").as_uri())
            page.wait_for_selector("figure image")
            rows.append(["opening that page in Chromium", f"{time.perf_counter() - start:.2f}", ""])
    print_table(["", "seconds", "MB, largest process"], rows)


if __name__ == "__main__":
    parts = {
        "features": benchmark_features,
        "sizes": benchmark_sizes,
        "matching": benchmark_matching,
        "scale": benchmark_scale,
    }
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--count", type=int, default=2000, help="images per feature")
    parser.add_argument("--large", type=int, default=50_000, help="images in the large batch")
    parser.add_argument("--masks", type=Path, nargs="+", help="one directory of masks per tool; default: irisure's")
    parser.add_argument("--video", type=Path, help="default: a rendered one")
    parser.add_argument("--open-iris", metavar="PYTHON", help="the interpreter of an environment with open-iris 1.11.2")
    options = parser.parse_args()
    model_option = get_model_option(options)
    configure_environment()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            work_directory = Path(temporary_directory)
            parts[part]()
