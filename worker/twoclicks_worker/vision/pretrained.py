"""The frozen networks as torch modules: run as they are on a GPU, exported to ONNX for a CPU."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, Sam2Model
from transformers.utils import logging

from twoclicks_worker.vision.geometry import SAM_SIDE

logging.set_verbosity_error()
logging.disable_progress_bar()


class Normalise(nn.Module):
    """uint8 (h, w, 3) to float (1, 3, h, w), by ImageNet's statistics."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.deviation = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        return ((image.permute(2, 0, 1).to(self.mean.dtype) - self.mean) / self.deviation)[None]


class Dinov2(nn.Module):
    """uint8 (h, w, 3), in whole patches, to float (patches, width), row by row."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.model = AutoModel.from_pretrained(folder, local_files_only=True)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        # The library's own embedding step branches on the image's size, which an export would fix.
        embeddings = self.model.embeddings
        patches = embeddings.patch_embeddings.projection(self.normalise(image))
        side = math.isqrt(embeddings.position_embeddings.shape[1])
        positions = embeddings.position_embeddings[0, 1:].view(side, side, -1)
        # Bicubic resizing as two products, which ONNX Runtime does many times faster.
        identity = torch.eye(side, device=image.device)[None, None]
        down, across = (
            functional.interpolate(identity, (n, side), mode="bicubic")[0, 0] for n in patches.shape[2:]
        )
        positions = torch.einsum("xj,yjc->yxc", across, torch.einsum("yi,ijc->yjc", down, positions))
        class_token = embeddings.cls_token + embeddings.position_embeddings[:, :1]
        registers = getattr(embeddings, "register_tokens", class_token[:, :0])
        cells = (patches.permute(0, 2, 3, 1) + positions).flatten(1, 2)
        tokens = torch.cat([registers, class_token, cells], 1)
        for layer in self.model.encoder.layer:
            tokens = layer(tokens)
        return (self.model.layernorm(tokens)[0, registers.shape[1] + 1 :],)


def _load_sam(folder: Path) -> Sam2Model:
    model = Sam2Model.from_pretrained(folder, local_files_only=True)
    model.backbone_feature_sizes = [[SAM_SIDE // stride] * 2 for stride in (4, 8, 16)]
    model.prompt_encoder.image_embedding_size = (SAM_SIDE // 16, SAM_SIDE // 16)
    model.prompt_encoder.input_image_size = SAM_SIDE
    return model


class SamEncoder(nn.Module):
    """uint8 (SAM_SIDE, SAM_SIDE, 3) to float (1, channels, side, side) at strides 4, 8 and 16."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.model = _load_sam(folder)
        # The positions never change at a fixed size, and computing them takes a tenth of the pass.
        backbone = self.model.vision_encoder.backbone
        self.positions = nn.Buffer(backbone._get_pos_embed((SAM_SIDE // 4, SAM_SIDE // 4)).detach())
        backbone._get_pos_embed = lambda _: self.positions

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model.get_image_embeddings(self.normalise(image)))


class SamDecoder(nn.Module):
    """One prompt to SAM's four candidate masks.

    Takes the encoder's outputs, float (n, 2) points as x, y in its input, and int64 (n,) roles: 0 outside the
    object, 1 inside, 2 and 3 the corners of a box. Gives float (4, side, side) logits at stride 4 and
    float (4,) expected IoUs.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model = _load_sam(folder)
        self.prompts, self.decoder = model.prompt_encoder, model.mask_decoder
        self.positions = nn.Buffer(model.get_image_wide_positional_embeddings())

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, roles: Tensor
    ) -> tuple[Tensor, Tensor]:
        decoder = self.decoder
        prompt = self.prompts._embed_points(points[None, None], roles[None, None], pad=True)[0, 0]
        outputs = decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight
        image = coarse + self.prompts.no_mask_embed.weight.view(1, -1, 1, 1)
        tokens, image = decoder.transformer(
            torch.cat([*outputs, prompt])[None, None], image, self.positions, None
        )
        image = decoder.upscale_conv1(image[0].transpose(1, 2).reshape(coarse.shape)) + middle
        image = decoder.activation(decoder.upscale_layer_norm(image))
        image = decoder.activation(decoder.upscale_conv2(image) + fine)[0]
        filters = torch.stack(
            [mlp(tokens[0, 0, 2 + i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)]
        )
        logits = (filters @ image.flatten(1)).view(-1, *image.shape[1:])
        return logits, decoder.iou_prediction_head(tokens[0, 0, 1])


MODULES = {"dinov2": Dinov2, "dinov2-base": Dinov2, "sam-encoder": SamEncoder, "sam-decoder": SamDecoder}
