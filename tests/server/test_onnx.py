import logging
import re
from pathlib import Path

import numpy as np
import PIL.ExifTags
import PIL.Image
import torch

from tests.server.dataset_support import laptop_only
from tests.server.transfer_support import finish, upload_model
from twoclicks_core.samples import scene
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.projects.toolkit import make_encoders
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.progress import Progress

ROOT = Path(__file__).parents[2]


def restless_model():
    """Its random weights put outlines everywhere, and it needs two tiles and two windows a side."""
    torch.manual_seed(0)
    head = Head(4, 384)
    torch.nn.init.normal_(head.classifier.output.weight, std=0.3)
    torch.nn.init.normal_(head.refiner.output.weight)
    head.classifier.taught[2] = False
    recipe = {"task": "semantic", "method": "auto", "preset": "fast", "seed": 0}
    return Model(ModelInfo(**recipe, classes={1: "cat", 2: "dog", 3: "bird"}, scale=Scale(574)), head)


@laptop_only
def test_the_example_in_the_docs_gives_the_masks_of_the_service(site, tmp_path, monkeypatch, capfd):
    # Torch describes every step of an export to whatever listens here, which pytest does.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    model = restless_model()
    model.info.dense_crf = True
    model_id = finish(site, upload_model(site, model.to_bytes()))["model_id"]
    job = finish(site, site.admin.post(f"/api/models/{model_id}/onnx"))
    [note] = job["result"]["notes"]
    assert "DenseCRF" in note
    model.info.dense_crf = False
    content = site.admin.get(f"/api/jobs/{job['id']}/download").content
    assert str(ROOT).encode() not in content
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(content)

    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/moving.md").read_text(), re.DOTALL)[-1]
    assert set(re.findall(r"^(?:import|from) (\w+)", example, re.MULTILINE)) == {
        "json",
        "numpy",
        "onnxruntime",
        "PIL",
    }
    encoders = make_encoders(site.context, Progress())
    turned = PIL.Image.Exif()
    turned[PIL.ExifTags.Base.Orientation] = 6
    for size in (2403, 2201), (300, 90), (700, 1):
        scene(0).image.resize(size).save("photo.jpg", exif=turned)
        exec(example, given := {})
        expected, _ = model.predict_with_sureness(encoders, Photo(Path("photo.jpg")), keep=False)
        assert given["mask"].shape == expected.shape == size
        assert np.mean(given["mask"] == expected) > 0.9995
        assert len(np.unique(expected)) > 1 or 1 in size
    assert given["classes"] == ["background", "cat", "dog", "bird"]
    assert "onnxruntime" not in capfd.readouterr().err
