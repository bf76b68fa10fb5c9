"""Which of a project's images are kept from training, so that its models can be scored."""

from collections import Counter
from collections.abc import Mapping, Set

from twoclicks_core.examples import Example

MIN_LABELLED = 30
SHARE = 0.1


def choose_held_out(examples: Mapping[int, Example], before: Set[int]) -> set[int]:
    """Ids of `examples`. Those held out `before` come first, so that scores stay comparable."""
    # Only images that can give a score count, or the held-out tenth could be all that teach anything.
    labels = {
        key: example.labels
        for key, example in examples.items()
        if example.labels.scribbles or {"boxes", "masks"} & set(example.labels.complete_kinds)
    }
    if len(labels) < MIN_LABELLED:
        return set()
    totals = Counter(thing for one in labels.values() for thing in (*one.class_ids, *one.kinds))
    left = totals.copy()
    held: set[int] = set()
    for key in sorted(labels, key=lambda key: (key not in before, examples[key].digest)):
        things = [*labels[key].class_ids, *labels[key].kinds]
        can_spare = all(left[thing] - 1 >= totals[thing] * 2 / 3 for thing in things)
        if can_spare and len(held) < int(SHARE * len(labels)):
            held.add(key)
            left.subtract(things)
    return held
