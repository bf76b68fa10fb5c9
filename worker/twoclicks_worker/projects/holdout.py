"""Which of a project's images are kept from training, so that its models can be scored."""

from collections import Counter
from collections.abc import Mapping, Set

from twoclicks_core.examples import Example

MIN_LABELLED = 30
SHARE = 0.1


def choose_held_out(examples: Mapping[int, Example], before: Set[int]) -> set[int]:
    """Ids of `examples`. Those held out `before` come first, so that scores stay comparable."""
    if len(examples) < MIN_LABELLED:
        return set()
    totals = Counter(class_id for example in examples.values() for class_id in example.labels.class_ids)
    left = totals.copy()
    held: set[int] = set()
    for image_id in sorted(examples, key=lambda key: (key not in before, examples[key].digest)):
        labels = examples[image_id].labels
        can_score = labels.scribbles or {"boxes", "masks"} & set(labels.complete_kinds)
        can_spare = all(left[class_id] - 1 >= totals[class_id] * 2 / 3 for class_id in labels.class_ids)
        if can_score and can_spare and len(held) < int(SHARE * len(examples)):
            held.add(image_id)
            left.subtract(labels.class_ids)
    return held
