"""Accuracy bounds on real images of held-out subjects. The benchmarks report the exact figures."""

import pytest
from corpus import create_parser, group_by_dataset, list_images, read_split
from measures import compute_rates, grade_run
from run_cache import segment_images

# Unlike a benchmark's process, pytest's holds idle native threads when a command's workers fork.
pytestmark = pytest.mark.filterwarnings(r"ignore:.*use of fork\(\) may lead to deadlocks:DeprecationWarning")

MIN_MEAN_IOU = {"casia": 0.945, "iitd": 0.935, "itmo": 0.88, "portraits": 0.91, "oz": 0.86}
MAX_FALSE_REJECT_RATE = {"oz": 0.1}
# Their ground truth grades only the iris, and the default target rejects the dark irises whose pupil is invisible.
IRIS_TARGET_DATASETS = ("portraits", "oz")


@pytest.fixture(scope="module")
def manifest(shared_directory):
    return shared_directory / "eyes" / "manifest.csv"


@pytest.fixture(scope="module")
def segment_held_out(manifest, tmp_path_factory):
    """`segment_held_out(dataset)` returns the entries that the networks never saw, and their run."""
    options = create_parser(None).parse_args(["--cache", str(tmp_path_factory.mktemp("real")), "--jobs", "1"])
    datasets = group_by_dataset(read_split(manifest, "held-out"))

    def segment_dataset(name):
        target = "iris" if name in IRIS_TARGET_DATASETS else "all"
        return datasets[name], segment_images(options, list_images(datasets[name]), target)

    return segment_dataset


@pytest.mark.parametrize("dataset", MIN_MEAN_IOU)
def test_iou_and_verdict_error_rates_are_within_bounds(manifest, segment_held_out, dataset):
    outcomes = grade_run(*segment_held_out(dataset), coarse_sets=["itmo"])
    assert compute_rates(outcomes)["mean_iou"] >= MIN_MEAN_IOU[dataset]
    # The assessors never saw the validation subjects either. itmo has too few subjects for that split.
    validation = set(read_split(manifest, "validation"))
    rates = compute_rates([outcome for outcome in outcomes if dataset == "itmo" or outcome.entry in validation])
    assert rates["silent_failures"] <= 0.02
    assert rates["correct_rejected"] <= MAX_FALSE_REJECT_RATE.get(dataset, 0.05)


def test_open_eyes_are_accepted_and_negatives_are_not(segment_held_out):
    def list_accepted(dataset, only_blinks=False):
        pairs = zip(*segment_held_out(dataset), strict=True)
        return [record.verdict == "accept" for entry, record in pairs if entry.blink or not only_blinks]

    open_eyes = list_accepted("lamp")
    assert sum(open_eyes) >= 0.97 * len(open_eyes)
    assert set(list_accepted("other")) == {False}
    assert set(list_accepted("meye", only_blinks=True)) == {False}
