"""Files as BSDS and PASCAL-Part have them."""

from io import BytesIO

import numpy as np
from scipy.io import savemat


def mat_bytes(variables, compress=True):
    content = BytesIO()
    savemat(content, variables, do_compression=compress)
    return content.getvalue()


def ground_truth(people, compress=True):
    """`people` has a map (h, w) for each."""
    cell = np.empty((1, len(people)), object)
    cell[0] = [{"Boundaries": np.uint8(lines)} for lines in people]
    return mat_bytes({"groundTruth": cell}, compress)


def write_ground_truth(path, people):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(ground_truth(people))


def pascal_part(objects, compress=True):
    """`objects` has the class, the mask (h, w) and the masks of the parts by name, for each."""

    def structs(fields, rows):
        array = np.empty((1, len(rows)), [(field, object) for field in fields])
        for column, row in enumerate(rows):
            array[0, column] = row
        return array if rows else np.zeros((0, 0))

    rows = [(name, mask, structs(["part_name", "mask"], [*parts.items()])) for name, mask, parts in objects]
    return mat_bytes(
        {"anno": {"imname": "a", "objects": structs(["class", "mask", "parts"], rows)}}, compress
    )
