"""The preset finetune, on a tiny input."""

import pytest
import torch

from tests.support.datasets import class_map, close_up, write
from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.samples import CLASSES
from twoclicks_worker.pipeline import training
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.phases import TUNING
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision import finetuning
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.progress import Progress


class Killed(Progress):
    def report(self, phase, done, total):
        if phase == TUNING and done == 2:
            raise KeyboardInterrupt


@pytest.mark.usefixtures("brief_fits")
def test_a_run_that_is_stopped_resumes_and_ends_as_an_unbroken_one(encoders, tmp_path, monkeypatch):
    monkeypatch.setattr(finetuning, "SAVE_SECONDS", 0)
    monkeypatch.setattr(finetuning, "EPOCHS", 4)
    monkeypatch.setattr(training, "scale_for", lambda *_: Scale(112))
    examples = []
    for number in range(3):
        sample, paths = close_up(0, number), (tmp_path / f"{number}.jpg", tmp_path / f"{number}.png")
        write(paths[0], sample.image)
        write(paths[1], class_map(sample))
        examples.append(Example(paths[0].name, paths[0], sample.image.size, Labels(), mask_map=paths[1]))

    def train(progress, checkpoint):
        classes, recipe = dict(enumerate(CLASSES, 1)), choose_recipe(preset="finetune")
        return training.train(encoders, examples, classes, recipe, progress, checkpoint=checkpoint)

    unbroken = train(Progress(), None)
    with pytest.raises(KeyboardInterrupt):
        train(Killed(), tmp_path / "checkpoint")
    steps, step = [], finetuning.FineTuning._step
    monkeypatch.setattr(finetuning.FineTuning, "_step", lambda self, n: steps.append(n) or step(self, n))
    resumed = train(Progress(), tmp_path / "checkpoint")
    assert steps == [2]
    assert resumed.losses[TUNING] == pytest.approx(unbroken.losses[TUNING])

    (tmp_path / "model").write_bytes(resumed.model.to_bytes())
    model = Model.load(tmp_path / "model", encoders.networks.device)
    frozen = finetuning.tuned_part(encoders.networks.trainable("dinov2-base").module).state_dict()
    assert any(not torch.equal(frozen[name].cpu(), value) for name, value in model.tuned.items())
    for name, value in unbroken.model.tuned.items():
        assert torch.allclose(model.tuned[name], value, atol=1e-6)
    assert (model.predict(encoders, Photo(examples[0].path)) == class_map(close_up(0, 0))).mean() > 0.93
