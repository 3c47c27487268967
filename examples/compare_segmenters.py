"""Compares irisure with another segmenter for a paper: mask metrics, doubtful ground truth and DET curves.

python examples/compare_segmenters.py IMAGES THEIR_MASKS TRUTH OUTPUT

IMAGES has one directory per subject, such as IMAGES/017/left/1.png. The mask directories mirror it.
"""

import sys
from pathlib import Path

import numpy as np

import irisure

images, their_masks, truth, output = map(Path, sys.argv[1:])
output.mkdir(exist_ok=True)
results = list(irisure.segment_batch(images, jobs=2))

ours = irisure.evaluate_masks(results, truth, subjects="folders")
theirs = irisure.evaluate_masks(their_masks, truth, subjects="folders")
print(irisure.compare_segmenters({"irisure": ours, "theirs": theirs}))
print("Inspect these masks:", [row.mask for row in irisure.audit_masks(images, truth)[:3]])

gallery = irisure.encode_all(results, identities="folders")
everything = irisure.evaluate_distances(irisure.compute_distances(gallery, include_rejected=True), gallery)
accepted = irisure.evaluate_distances(irisure.compute_distances(gallery), gallery).compared
print(f"EER {everything.eer:.2%}, and {accepted.eer:.2%} without rejected samples")
irisure.plot_det({"all samples": everything, "accepted samples": accepted}).savefig(output / "det.pdf")

strips = [irisure.normalize_iris(result) for result in results if result.verdict == "accept"]
np.savez(output / "strips.npz", pixels=[pixels for pixels, _ in strips], masks=[mask for _, mask in strips])
