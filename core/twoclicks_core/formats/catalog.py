"""The data set formats. Data only, so that the API and the command line can list them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    reader: str
    """The module with `recognise(tree)` and `read(reading)`."""
    writer: str | None = None
    """The module with `write(writing)`."""
    rank: int = 0
    """It is recognised only if no format of a lower rank fits: a tags.csv may lie in any data set."""
    says_flags: bool = False
    """Whether it can say that an object is a crowd or difficult."""

    @property
    def writable(self) -> bool:
        return self.writer is not None


FORMATS = {
    format.name: format
    for format in (
        Format("voc", "Pascal VOC: XML boxes and index PNGs", "voc_reading", "voc_writing", says_flags=True),
        Format("coco", "COCO JSON: boxes, polygons and RLE", "coco_reading", "coco_writing", says_flags=True),
        Format("yolo", "YOLO text: boxes or polygons", "yolo_reading", "yolo_writing"),
        Format("cvat", "CVAT for images XML", "cvat", "cvat", says_flags=True),
        Format("labelme", "labelme JSON", "labelme", "labelme", says_flags=True),
        Format("labelstudio", "Label Studio JSON", "labelstudio", "labelstudio"),
        Format("masks", "A folder of mask PNGs", "mask_folders", "mask_folders", rank=2),
        Format(
            "grey-masks", "A folder of grey index PNGs, with no palette", "mask_folders", "grey_masks", rank=5
        ),
        Format("tags", "Tags: a CSV file, or a folder for each class", "tag_folders", "tag_folders", rank=3),
        Format("cityscapes", "Cityscapes", "cityscapes"),
        Format("bsds", "BSDS: people's boundaries", "bsds_reading", rank=1),
        Format("sbd", "The Semantic Boundaries Dataset", "sbd_reading"),
        Format("pascal-part", "PASCAL-Part: objects and their parts", "pascal_part"),
        Format("images", "Images with no labels", "image_folders", rank=4),
    )
}
WRITABLE = tuple(name for name, format in FORMATS.items() if format.writable)
