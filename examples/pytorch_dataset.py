"""Feeds the normalized irises of a run to PyTorch.

irisure segment IMAGES -o RUN
python examples/pytorch_dataset.py RUN

IMAGES has one directory per eye, which is its class.
"""

import sys

import torch
from torch.utils.data import DataLoader, Dataset

import irisure


class IrisDataset(Dataset[tuple[torch.Tensor, torch.Tensor, int]]):
    """Yields the texture from 0 to 1, its mask, and the class of each accepted result."""

    def __init__(self, run: irisure.Run, size: tuple[int, int] = (512, 64)) -> None:
        self.run, self.size = run, size
        self.records = [record for record in run if record.verdict == "accept"]
        directories = sorted({record.image.parent for record in self.records})
        self.classes = {directory: index for index, directory in enumerate(directories)}

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor, int]:
        record = self.records[index]
        pixels, mask = irisure.normalize_iris(self.run.load_result(record), self.size)
        return torch.from_numpy(pixels)[None] / 255, torch.from_numpy(mask)[None], self.classes[record.image.parent]


if __name__ == "__main__":  # PyTorch's workers import this file
    loader = DataLoader(IrisDataset(irisure.read_run(sys.argv[1])), batch_size=32, shuffle=True, num_workers=1)
    for textures, masks, classes in loader:
        print(list(textures.shape), f"{masks.float().mean():.0%} usable,", len(classes.unique()), "classes")
