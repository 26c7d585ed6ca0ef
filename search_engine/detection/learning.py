"""What a detector learns: which anchor answers for which box, and the loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from search_engine.architecture.ssdlite import is_ssdlite
from search_engine.backends.torch_module import GraphModule
from search_engine.datasets.boxes import ImageBoxes
from search_engine.standalone import overlaps

BACKGROUND, IGNORED = -1, -2
_MATCH_IOU = 0.5
# SSD forces one anchor on each box. With a few, small objects are learned as fast as large ones.
_LEAST_ANCHORS = 3
_NEGATIVES_A_POSITIVE, _LEAST_NEGATIVES = 3, 8
_BOX_WEIGHT = 2
_START_DEVIATION, _START_LOGIT = 0.03, -4


def initialise_heads(module: GraphModule) -> None:
    """So that each anchor begins as itself, and as background."""
    for name, conv in module.named_children():
        if is_ssdlite(name) and isinstance(conv, nn.Conv2d):
            nn.init.normal_(conv.weight, std=_START_DEVIATION if conv.bias is None else _START_DEVIATION / 3)
            if conv.bias is not None:
                nn.init.constant_(conv.bias, _START_LOGIT if name.startswith("classes") else 0)


def match(boxes: ImageBoxes, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of [4, anchors]: its class, or BACKGROUND, or IGNORED in a crowd; and the corners that it is to give."""
    labels, corners = np.full(anchors.shape[1], BACKGROUND), anchors
    for crowd in boxes.corners[boxes.crowd, :, None]:
        inside = (np.minimum(crowd[2:], anchors[2:]) - np.maximum(crowd[:2], anchors[:2])).clip(min=0).prod(0)
        labels[inside > _MATCH_IOU * (anchors[2:] - anchors[:2]).prod(0)] = IGNORED
    own, classes = boxes.corners[~boxes.crowd].T, boxes.labels[~boxes.crowd]
    if len(classes):
        fit = overlaps(own[:, :, None], anchors[:, None])
        # Anchors that hold a box whole, or lie whole in it, all overlap it alike. The nearest is then the best.
        apart = np.abs((own[:2] + own[2:])[:, :, None] - (anchors[:2] + anchors[2:])[:, None]).sum(0)
        ranks, rows, least = apart / 100 - fit, np.arange(len(fit)), min(_LEAST_ANCHORS, fit.shape[1])
        best = np.argpartition(ranks, (0, least - 1), axis=1)[:, :least]
        fit[rows[:, None], best] += 1
        fit[rows, best[:, 0]] += 1  # a box's best anchor is never another's spare
        nearest, matched = fit.argmax(0), fit.max(0) >= _MATCH_IOU
        labels[matched], corners = classes[nearest[matched]], np.where(matched, own[:, nearest], anchors)
    return labels, corners


def _overlaps(these: Tensor, those: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU, which also falls as boxes that do not touch move apart."""

    def area(near: Tensor, far: Tensor) -> Tensor:
        width, height = (far - near).clamp(min=0).unbind(1)
        return width * height

    (near, far), (other_near, other_far) = these.chunk(2, 1), those.chunk(2, 1)
    shared = area(near.maximum(other_near), far.minimum(other_far))
    union = area(near, far) + area(other_near, other_far) - shared + 1e-9
    hull = area(near.minimum(other_near), far.maximum(other_far)) + 1e-9
    return shared / union, shared / union - 1 + union / hull


def detection_loss(outputs: Tensor, labels: Tensor, corners: Tensor) -> Tensor:
    """A matched anchor is to score its own box's IoU, so that suppression keeps the best box.

    Of the background, only the anchors with the greatest loss count: hard-negative mining.
    """
    matched, logits = labels >= 0, outputs[:, 4:]
    iou, generalised = _overlaps(outputs[:, :4], corners)
    own_logits = logits.gather(1, labels.clamp(min=0)[:, None])[:, 0]
    losses = functional.softplus(logits).sum(1) - iou.detach() * matched * own_logits
    hardest = losses.masked_fill(labels != BACKGROUND, 0).sort(descending=True).values
    allowed = (_NEGATIVES_A_POSITIVE * matched.sum(1, keepdim=True)).clamp(min=_LEAST_NEGATIVES)
    background = hardest * (torch.arange(labels.shape[1], device=labels.device) < allowed)
    objects = (losses + _BOX_WEIGHT * (1 - generalised)) * matched
    return (objects.sum() + background.sum()) / matched.sum().clamp(min=len(labels))
