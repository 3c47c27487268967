"""Fits and calibrates an assessor."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from irisure.arrays import FloatArray
from irisure.assessment.outputs import ERROR_CLASS_OUTPUTS, Output
from irisure.training.soft_targets import SoftTargets

FOLD_COUNT = 5
_BATCH_SIZE, _EPOCH_COUNT, _MIN_STEPS = 512, 25, 400
_LEARNING_RATE, _FINE_TUNING_RATE = 6e-3, 5e-4
_AMBIGUOUS_WEIGHT = 0.25  # of targets strictly between 0 and 1, so that hard targets set the decision boundary
# Input noise per feature group, in standard deviations. It keeps the ensemble from identifying the dataset.
_NOISE_STD = {
    "difference": 0.03,
    "candidate": 0.2,
    "segmenter": 0.1,
    "pupil": 0.1,
    "pupil_difference": 0.03,
    "shape": 0.15,
}
_GRADE_OUTPUTS = [Output.CORRECT, Output.PUPIL, Output.LIMBUS, Output.EYELIDS, Output.IRIS]  # as in `SoftTargets`
_GRADE_WEIGHTS = torch.tensor([1, 0.7, 0.3, 0.3, 0.7])
_INTERVAL_COVERAGE = 0.9
_TRUSTED_LOGIT = 1.73  # a `p_pupil` of 0.85
_EMBEDDING_SIZE = 6


class AssessorEnsemble(nn.Module):
    """Ensemble of multilayer perceptrons, each trained with one fold held out. `Output` lists its outputs."""

    def __init__(self, features: Tensor, hidden_size: int, has_iou_residual: bool) -> None:
        super().__init__()
        output_count = max(Output) + 1
        self.mean, self.std = nn.Buffer(features.mean(0)), nn.Buffer(features.std(0) + 1e-3)
        layer_shapes = list(pairwise((features.shape[1], hidden_size, hidden_size, output_count)))
        self.weights = nn.ParameterList(
            [torch.randn(FOLD_COUNT, fan_in, fan_out) * 0.7 / fan_in**0.5 for fan_in, fan_out in layer_shapes]
        )
        self.biases = nn.ParameterList([torch.zeros(FOLD_COUNT, 1, fan_out) for _, fan_out in layer_shapes])
        self.slope, self.intercept = nn.Buffer(torch.ones(output_count)), nn.Buffer(torch.zeros(output_count))
        # If the first feature is the logit of an IoU estimate, the IoU output learns only a residual.
        self.shortcut = torch.eye(output_count)[Output.IOU] * has_iou_residual
        self.embedding: nn.Linear | None = None

    def compute_hidden(self, features: Tensor, noise: Tensor | float = 0) -> Tensor:
        """Return the last hidden layer, of shape (n_folds, n_samples, hidden_size)."""
        activations = (features - self.mean) / self.std + noise
        for index in range(len(self.weights) - 1):
            activations = functional.silu(activations @ self.weights[index] + self.biases[index])
        return activations

    def compute_member_outputs(self, features: Tensor, hidden: Tensor) -> Tensor:
        """Return uncalibrated outputs of shape (n_folds, n_samples, n_outputs)."""
        return hidden @ self.weights[-1] + self.biases[-1] + features[:, :1] * self.shortcut

    @torch.no_grad()
    def fit_embedding(self, features: Tensor) -> None:
        """Add a second output: the standardized principal components of the hidden layer, for `calibrate`."""
        hidden = self.compute_hidden(features).transpose(0, 1).flatten(1)
        variances, axes = torch.linalg.eigh(hidden.T.cov())
        self.embedding = nn.Linear(hidden.shape[1], _EMBEDDING_SIZE)
        self.embedding.weight.copy_((axes / variances.clamp(min=1e-6).sqrt())[:, -_EMBEDDING_SIZE:].T)
        self.embedding.bias.copy_(-self.embedding.weight @ hidden.mean(0))

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        hidden = self.compute_hidden(features)
        outputs = self.compute_member_outputs(features, hidden).mean(0) * self.slope + self.intercept
        return (outputs, self.embedding(hidden.transpose(0, 1).flatten(1))) if self.embedding else (outputs,)


def fit_assessor(
    values: FloatArray,
    feature_names: Sequence[str],
    targets: SoftTargets,
    folds: FloatArray,
    sample_weights: FloatArray,
    seed: int,
    hidden_size: int,
    initial_state: Mapping[str, Tensor] | None = None,
) -> tuple[AssessorEnsemble, FloatArray]:
    """Return the fitted ensemble and its calibrated out-of-fold outputs.

    From an `initial_state`, the few samples of a fine-tuning only adjust the weights, and the calibration stays.
    """
    torch.manual_seed(seed)
    features, fold_indices = torch.from_numpy(values).float(), torch.from_numpy(folds)
    noise_std = torch.tensor([_NOISE_STD[name.partition(".")[0]] for name in feature_names])
    labels = torch.from_numpy(np.column_stack(targets)).float()
    labels[:, -2] = (labels[:, -2] + 0.01).log()
    ensemble = AssessorEnsemble(features, hidden_size, has_iou_residual=feature_names[0] == "difference.iou_logit")
    step_count = max(_MIN_STEPS, _EPOCH_COUNT * len(features) // _BATCH_SIZE)
    learning_rate = _LEARNING_RATE
    if initial_state:
        ensemble.load_state_dict({name: initial_state[name] for name in ensemble.state_dict()})
        step_count, learning_rate = min(_MIN_STEPS, 1 + len(features) // 25), _FINE_TUNING_RATE
    optimizer = torch.optim.AdamW(ensemble.parameters(), learning_rate, weight_decay=0.2, fused=True)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, step_count)
    batches = torch.multinomial(torch.from_numpy(sample_weights), step_count * _BATCH_SIZE, replacement=True)
    for batch in batches.split(_BATCH_SIZE):
        hidden = ensemble.compute_hidden(features[batch], noise_std * torch.randn(_BATCH_SIZE, len(noise_std)))
        losses = _compute_losses(ensemble.compute_member_outputs(features[batch], hidden), labels[batch])
        optimizer.zero_grad()
        (losses * (fold_indices[batch] != torch.arange(FOLD_COUNT)[:, None])).mean().backward()
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        outputs = ensemble.compute_member_outputs(features, ensemble.compute_hidden(features))
        outputs = outputs[fold_indices, torch.arange(len(features))]
    if not initial_state:
        _calibrate(ensemble, outputs, labels)
    return ensemble, (outputs * ensemble.slope + ensemble.intercept).numpy()


def _compute_losses(outputs: Tensor, labels: Tensor) -> Tensor:
    """Return the multi-task loss of shape (n_folds, n_samples). `labels` has the columns of `SoftTargets`."""
    is_known, labels = labels.isfinite(), labels.nan_to_num()
    grades, (iou, log_diameter_error, error_class) = labels[:, :5], labels[:, 5:].unbind(1)
    weights = torch.where((grades == 0) | (grades == 1), 1, _AMBIGUOUS_WEIGHT) * is_known[:, :5] * _GRADE_WEIGHTS
    logits = outputs[..., _GRADE_OUTPUTS]
    grade_loss = functional.binary_cross_entropy_with_logits(
        logits, grades.expand_as(logits), weights, reduction="none"
    )
    iou_loss = (torch.sigmoid(outputs[..., Output.IOU]) - iou).abs() * is_known[:, 5]
    residual = log_diameter_error - outputs[..., Output.DIAMETER_ERROR]
    pinball_loss = torch.maximum(_INTERVAL_COVERAGE * residual, (_INTERVAL_COVERAGE - 1) * residual) * is_known[:, 6]
    class_logits, classes = outputs[..., ERROR_CLASS_OUTPUTS].transpose(1, 2), error_class.long().expand(FOLD_COUNT, -1)
    class_loss = functional.cross_entropy(class_logits, classes, reduction="none", ignore_index=-1)
    return grade_loss.sum(-1) + 8 * iou_loss + pinball_loss + 0.3 * class_loss * (1 - grades[:, 0])


def _calibrate(ensemble: AssessorEnsemble, outputs: Tensor, labels: Tensor) -> None:
    for output, grades in zip(_GRADE_OUTPUTS, labels.T, strict=False):
        is_hard = (grades == 0) | (grades == 1)
        ensemble.slope[output], ensemble.intercept[output] = _fit_platt_scaling(
            outputs[is_hard, output], grades[is_hard]
        )
    # Users measure only trusted pupils, so the coverage must hold for those.
    is_trusted = (
        outputs[:, Output.PUPIL] * ensemble.slope[Output.PUPIL] + ensemble.intercept[Output.PUPIL] > _TRUSTED_LOGIT
    )
    residuals = torch.where(is_trusted, labels[:, 6] - outputs[:, Output.DIAMETER_ERROR], torch.nan)
    ensemble.intercept[Output.DIAMETER_ERROR] = residuals.nanquantile(_INTERVAL_COVERAGE).nan_to_num()


def _fit_platt_scaling(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """Return the slope and intercept. An L2 penalty towards (1, 0) keeps them finite for separable classes."""
    delta = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.LBFGS([delta], max_iter=100, line_search_fn="strong_wolfe")

    def evaluate_loss() -> Tensor:
        optimizer.zero_grad()
        calibrated = logits * (1 + delta[0]) + delta[1]
        loss = functional.binary_cross_entropy_with_logits(calibrated, labels, reduction="sum") + delta.square().sum()
        loss.backward()
        return loss

    optimizer.step(evaluate_loss)
    return 1 + delta[0].item(), delta[1].item()
