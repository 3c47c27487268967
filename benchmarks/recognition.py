"""Recognition error rates of both encoders, over all pairs of each dataset with an `identity` column.

The EER and the FNMR include rejected segmentations, and a pair without a distance is a non-match. The last three
columns are with default settings, which compare only accepted segmentations.
"""

import argparse
from dataclasses import replace

from corpus import create_parser, format_percent, list_images, load_datasets, print_table
from run_cache import segment_images

import irisure
from irisure.datasets.manifest import ManifestEntry
from irisure.runs.executor import configure_process


def measure_error_rates(options: argparse.Namespace, entries: list[ManifestEntry], encoder: str) -> list[object]:
    run, entry_by_image = segment_images(options, list_images(entries)), {entry.image: entry for entry in entries}
    templates = []
    for record, result in zip(run, run.load_results(), strict=True):
        entry = entry_by_image[record.image]
        templates.append(
            replace(irisure.encode(result, identity=entry.identity, encoder=encoder), person=entry.subject)
        )
    gallery = irisure.encode_all(templates)
    complete, default = (
        irisure.evaluate_distances(irisure.compute_distances(gallery, include_rejected=include_rejected), gallery)
        for include_rejected in (True, False)
    )
    compared = default.compared.pairs
    matches = compared.distance <= gallery.encoder_info.compute_threshold()
    return [
        complete.curve.format_errors()[0],
        format_percent(complete.fnmr_at_fmr[1e-3], 2),
        f"{complete.d_prime:.1f}",
        f"{compared.genuine.sum():,} of {complete.genuine_count:,}",
        f"{(matches & ~compared.genuine).sum()} of {(~compared.genuine).sum():,}",
        format_percent((~matches & compared.genuine).sum() / max(compared.genuine.sum(), 1), 2),
    ]


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    configure_process()
    rows = [
        [name, encoder, *measure_error_rates(options, entries, encoder)]
        for name, entries in load_datasets(options).items()
        if any(entry.identity for entry in entries)
        for encoder in ("learned", "log-gabor")
    ]
    header = ["dataset", "encoder", "EER", "FNMR at FMR 0.001", "d′", "genuine pairs compared", "false matches"]
    print_table([*header, "false non-matches"], rows)
