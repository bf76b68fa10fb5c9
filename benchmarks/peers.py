"""The alternatives that twoclicks is timed against, each with its library's defaults. Loading is left out."""

import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision.models import vgg16
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.models.segmentation import deeplabv3_resnet50
from transformers import Sam2Model, Sam2Processor

from twoclicks_core.labels import Rectangle

STOCK_SAM = "facebook/sam2.1-hiera-tiny"


def median_seconds(action: Callable[[], object], runs: int) -> float:
    """The median of `runs` calls, after one that warms up."""
    action()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


class StockSam:
    def __init__(self) -> None:
        self.model = Sam2Model.from_pretrained(STOCK_SAM)
        self.processor = Sam2Processor.from_pretrained(STOCK_SAM)

    @torch.inference_mode()
    def masks(self, image: Image.Image, boxes: Sequence[Rectangle]) -> NDArray[np.bool_]:
        """bool (boxes, height, width)"""
        inputs = self.processor(images=image, input_boxes=[[list(box) for box in boxes]], return_tensors="pt")
        output = self.model(**inputs, multimask_output=False)
        masks = self.processor.post_process_masks(output.pred_masks, inputs["original_sizes"])
        return np.asarray(masks[0][:, 0])


@torch.inference_mode()
def stock_sam_decoder_seconds() -> float:
    """One box through the decoder, with the image already embedded."""
    model = Sam2Model.from_pretrained(STOCK_SAM)
    embeddings = model.get_image_embeddings(torch.randn(1, 3, 1024, 1024))
    box = torch.tensor([[[200.0, 200, 700, 800]]])
    return median_seconds(
        lambda: model(image_embeddings=embeddings, input_boxes=box, multimask_output=False), 15
    )


@torch.inference_mode()
def deeplab_forward_seconds() -> float:
    """DeepLabV3-ResNet50 on one image of 375 x 500."""
    model = deeplabv3_resnet50(weights_backbone=None).eval()
    image = torch.randn(1, 3, 375, 500)
    return median_seconds(lambda: model(image), 7)


def deeplab_training_seconds() -> float:
    """Forward and backward for each image, in the smallest batch that its batch norm allows."""
    model = deeplabv3_resnet50(weights_backbone=None).train()
    images, targets = torch.randn(2, 3, 375, 500), torch.randint(21, (2, 375, 500))

    def step() -> None:
        torch.nn.functional.cross_entropy(model(images)["out"], targets).backward()

    return median_seconds(step, 3) / len(images)


@torch.inference_mode()
def hed_forward_seconds(shape: tuple[int, int]) -> float:
    """HED on one image of this height and width: VGG-16's convolutions, five side outputs and a fusion."""
    layers = vgg16().features[:-1].eval()
    sides = {3: 64, 8: 128, 15: 256, 22: 512, 29: 512}
    scores = {index: torch.nn.Conv2d(width, 1, 1) for index, width in sides.items()}
    fusion, image = torch.nn.Conv2d(len(sides), 1, 1), torch.randn(1, 3, *shape)

    def forward() -> torch.Tensor:
        features, outputs = image, []
        for index, layer in enumerate(layers):
            features = layer(features)
            if index in scores:
                outputs.append(
                    torch.nn.functional.interpolate(scores[index](features), shape, mode="bilinear")
                )
        return fusion(torch.cat(outputs, 1)).sigmoid()

    return median_seconds(forward, 5)


@torch.inference_mode()
def mask_rcnn_forward_seconds() -> float:
    """Mask R-CNN ResNet-50 on one image of 375 x 500. Its weights are random, so it is held to five masks."""
    model = maskrcnn_resnet50_fpn(weights_backbone=None, box_detections_per_img=5).eval()
    image = torch.rand(3, 375, 500)
    return median_seconds(lambda: model([image]), 3)
