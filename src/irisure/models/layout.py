"""The crops of newly trained networks. Inference reads them from each network's `NetworkSpec` instead."""

from irisure.models.network import NetworkSpec

DETECTOR_SIZE = 96
DETECTOR_STRIDE = 8
SEGMENTER_SIZE = 128
SEGMENTER_MAP_SIZE = 64
SEGMENTER_FIELD = 1.35
OCCLUSION_SIZE = 128
OCCLUSION_FIELD = 1.15
PUPIL_SIZE = 40
PUPIL_MAP_SIZE = 10
PUPIL_FIELD = 2.2

CROP_SPECS = {
    "detector": NetworkSpec(DETECTOR_SIZE),
    "segmenter": NetworkSpec(SEGMENTER_SIZE, SEGMENTER_FIELD),
    "occlusion": NetworkSpec(OCCLUSION_SIZE, OCCLUSION_FIELD),
    "pupil": NetworkSpec(PUPIL_SIZE, PUPIL_FIELD),
}
