"""Arguments, options and option groups that several commands share. `create_command` expands the groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irisure.runs.executor import DEFAULT_TIMEOUT, ExecutorConfig, get_core_count
from irisure.structures.options import Assessor, IdentityScope, Target

if TYPE_CHECKING:
    from irisure.io.masks import MaskStyle


def format_help(summary: str, choices: Mapping[str, str]) -> str:
    """Return an option's help text, with one line for each of its `choices`."""
    return "\n\n".join([summary, *(f"{value}: {description}." for value, description in choices.items())])


TARGET_CHOICES = {
    "all": "pupil, limbus and eyelids",
    "pupil": "the pupil alone, as for pupillometry",
    "iris": "limbus and eyelids, as for a dark iris",
}
_TARGET_HELP = format_help("Parts that the verdict is about.", TARGET_CHOICES)
_ASSESSOR_HELP = format_help(
    "Model for the verdict.", {"auto": "the bundle's assessor", "mahadeo": "Mahadeo et al.'s SVM"}
)
_IDENTITIES_HELP = format_help(
    "Identity labels, which replace any stored ones.",
    {"folders": "each image's directory, such as 017/left", "MANIFEST": "a table with image, identity and subject"},
)
_IDENTITY_SCOPE_HELP = format_help(
    "Meaning of an identity that occurs in two sets of a manifest.",
    {"set": "two eyes, since each set has its own numbering", "global": "one eye, as with two cameras"},
)
_ENCODER_HELP = format_help(
    "Iris code encoder.",
    {"learned": "the built-in network", "log-gabor": "a log-Gabor filter", "DIR": "the output of `train-encoder`"},
)

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Images, videos, biometric records, directories or file lists.")
]
RunInput = Annotated[Path, typer.Argument(metavar="RUN", help="Directory of a finished run.")]
ImageRoot = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, metavar="DIR", help="Directory that now holds the run's images."),
]
OverwriteWorse = Annotated[
    bool, typer.Option("--overwrite", help="Replace the earlier output, even if some of its inputs now fail.")
]
Manifest = Annotated[Path, typer.Argument(metavar="MANIFEST", help="CSV table of images and their ground truth.")]
RunOutput = Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="Directory for results.csv and masks.")]
BundleOutput = Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="Directory for the new bundle.")]
ExternalRuns = Annotated[
    list[Path] | None,
    typer.Option("--runs", metavar="DIR", help="Directory of other tools' runs on these images. Repeatable."),
]
Model = Annotated[
    Path | None, typer.Option(metavar="BUNDLE", help="Bundle directory, or `synthetic`: trained on no real eye.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", show_default="all cores", help="Maximum number of CPU cores.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")]
MaskValues = Annotated[
    list[str] | None,
    typer.Option("--mask-value", metavar="VALUE", help="Pixel value or color of the iris in the masks. Repeatable."),
]
MaskLabels = Annotated[
    list[str] | None,
    typer.Option(
        "--mask-label",
        metavar="LABEL=PART",
        help="Part of the eye that an annotation label marks, such as iris, pupil, occlusion or ignore. Repeatable.",
    ),
]
MaskSuffix = Annotated[
    str, typer.Option(metavar="TEXT", help="Text after the image's stem in a mask's name, such as _iris.")
]
Identities = Annotated[str | None, typer.Option(metavar="folders|MANIFEST", help=_IDENTITIES_HELP)]
IdentityScopeOption = Annotated[IdentityScope | None, typer.Option(case_sensitive=False, help=_IDENTITY_SCOPE_HELP)]
Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="learned|log-gabor|DIR", show_default="learned; log-gabor with a synthetic bundle", help=_ENCODER_HELP
    ),
]
BestFrameCount = Annotated[int, typer.Option(min=1, metavar="K", help="Encode the K best frames of each video.")]
Seed = Annotated[
    int, typer.Option(min=0, metavar="N", help="Random seed for the split, the initial weights and the samples.")
]
Effort = Annotated[
    float, typer.Option(min=0.001, metavar="FRACTION", help="Fraction of the full training schedule to run.")
]
_VIDEO_PANEL = "Video"
IrisMm = Annotated[
    float | None,
    typer.Option(
        min=0.1, metavar="MM", help="Iris diameter, such as 11.7, for sizes in mm.", rich_help_panel=_VIDEO_PANEL
    ),
]
MmPerPixel = Annotated[
    float | None,
    typer.Option(metavar="SCALE", help="Millimeters per pixel, instead of --iris-mm.", rich_help_panel=_VIDEO_PANEL),
]


@dataclass
class RunOptions:
    """Options of every command that writes a run."""

    target: Annotated[Target, typer.Option(case_sensitive=False, help=_TARGET_HELP)] = Target.ALL
    assessor: Annotated[Assessor, typer.Option(case_sensitive=False, help=_ASSESSOR_HELP)] = Assessor.AUTO
    overlays: Annotated[bool, typer.Option("--overlays", help="Also draw each result over its image.")] = False
    features: Annotated[bool, typer.Option("--features", help="Add Mahadeo et al.'s 54 features as columns.")] = False
    quality: Annotated[bool, typer.Option("--quality", help="Add image quality metrics as columns.")] = False
    quality_limits: Annotated[
        list[str] | None,
        typer.Option("--quality-limit", metavar="NAME=MIN[:MAX]", help="Valid range of a quality metric. Repeatable."),
    ] = None
    model: Model = None
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing run; do not resume.")] = False


@dataclass
class VideoOptions:
    directory_fps: Annotated[
        float | None,
        typer.Option(
            "--as-clip",
            min=0.001,
            metavar="FPS",
            help="Read each directory's numbered images as a video of this frame rate.",
            rich_help_panel=_VIDEO_PANEL,
        ),
    ] = None
    fps: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            metavar="RATE",
            help="Frame rate of a video or stack that states none.",
            rich_help_panel=_VIDEO_PANEL,
        ),
    ] = None
    iris_mm: IrisMm = None
    mm_per_pixel: MmPerPixel = None
    torsion: Annotated[
        bool, typer.Option("--torsion", help="Measure the iris's rotation in each frame.", rich_help_panel=_VIDEO_PANEL)
    ] = False
    best: Annotated[
        int, typer.Option(min=0, metavar="K", help="Save each video's K best frames.", rich_help_panel=_VIDEO_PANEL)
    ] = 0
    plots: Annotated[
        bool, typer.Option("--plots", help="Plot each video's pupil diameter over time.", rich_help_panel=_VIDEO_PANEL)
    ] = False


@dataclass
class MaskOptions:
    """Options for reading external masks."""

    values: MaskValues = None
    mask_suffix: MaskSuffix = ""
    resize: Annotated[bool, typer.Option("--resize-masks", help="Resize each mask to its image's size.")] = False
    mask_labels: MaskLabels = None

    def create_style(self) -> MaskStyle:
        from irisure.io.masks import MaskStyle

        return MaskStyle.from_options(self.values or (), self.resize, self.mask_labels or ())


@dataclass
class ExecutorOptions:
    jobs: Jobs = None
    scheduler: Scheduler = None
    timeout: Annotated[float, typer.Option(min=1, max=1e6, metavar="SECONDS", help="Timeout for each input.")] = (
        DEFAULT_TIMEOUT
    )

    def create_config(self) -> ExecutorConfig:
        default_cores = 0 if self.scheduler else get_core_count()  # a cluster is not limited to this machine's cores
        return ExecutorConfig(self.jobs or default_cores, self.scheduler, self.timeout)
