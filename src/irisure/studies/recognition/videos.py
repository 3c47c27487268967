"""The paper's end-to-end test on video: frames of one video form genuine pairs, and those of two, impostor pairs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from irisure.assessment.paper_assessor import assess_with_svm
from irisure.datasets.discovery import find_inputs
from irisure.errors import IrisureError
from irisure.evaluation.rates import ERROR_NAMES, DetCurve, ScoredPairs
from irisure.evaluation.reporting import format_markdown_table
from irisure.io.video import is_video, read_frames
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.tracking import track_frames
from irisure.pupillometry.best_frames import best_frames
from irisure.recognition.codes import Codes
from irisure.recognition.encoders import load_encoder
from irisure.recognition.hamming import compute_hamming_distances
from irisure.runs.encoding import encode_segmentation
from irisure.studies.recognition.dataset import IRISURE_ASSESSOR, PAPER_ASSESSOR
from irisure.verdict import Verdict

_FRAMES_PER_VIDEO = 30


def compare_video_frames(directory: Path) -> str:
    """Return the report section. As in the paper, only the best frames are used, to isolate segmentation errors."""
    videos = [path for path in find_inputs([str(directory)]).paths if is_video(path)]
    if len(videos) < 2:
        raise IrisureError(f"{directory}: contains {len(videos)} videos; at least 2 are required, of different eyes")
    samples = [(index, *sample) for index, video in enumerate(videos) for sample in _encode_best_frames(video)]
    identities, methods, codes, irisure_accepted, paper_accepted = map(np.array, zip(*samples, strict=True))
    table_rows = []
    for method in dict.fromkeys(methods.tolist()):
        rows = np.flatnonzero(methods == method)
        distances = np.array([compute_hamming_distances(code, codes[rows]).distance for code in codes[rows]])
        upper_triangle = np.triu_indices(len(rows), 1)
        indices = rows[np.column_stack(upper_triangle)]
        pair_identities = identities[indices]
        pairs = ScoredPairs(distances[upper_triangle], pair_identities[:, 0] == pair_identities[:, 1], pair_identities)
        for assessor, accepted in ((IRISURE_ASSESSOR, irisure_accepted), (PAPER_ASSESSOR, paper_accepted)):
            both_accepted = accepted[indices].min(axis=1)
            for name, mask in (("correct", both_accepted), ("failed", ~both_accepted)):
                if (subset := pairs.select_rows(mask)).has_both_classes:
                    table_rows.append(
                        [method, assessor, name, subset.genuine.sum(), *DetCurve(subset).format_errors()[:2]]
                    )
    table = format_markdown_table(["segmenter", "assessor", "pairs", "genuine pairs", *ERROR_NAMES[:2]], table_rows)
    return f"Up to {_FRAMES_PER_VIDEO} frames from each of {len(videos)} videos. Each video is one identity.\n\n{table}"


def _encode_best_frames(video: str) -> Iterator[tuple[str, Codes, bool, bool]]:
    """Yield the segmenter, the iris code, and whether irisure's assessor and the paper's SVM accept the frame."""
    classical_pipeline = IrisPipeline.load(method="mahadeo")
    for frame in best_frames(track_frames(IrisPipeline.load(), read_frames(video)), _FRAMES_PER_VIDEO):
        for method, result in (("irisure", frame), ("mahadeo", classical_pipeline.segment([frame.decoded_image])[0])):
            if result.segmentation:
                code = encode_segmentation(load_encoder(), result.pyramid, result.segmentation, Verdict.ACCEPT).code
                paper_verdict = assess_with_svm(result.pyramid, result.segmentation).verdict
                yield method, code, result.verdict == Verdict.ACCEPT, paper_verdict == Verdict.ACCEPT
