"""Files that are stored turned, as cameras write them."""

from io import BytesIO

from PIL import ExifTags, Image

_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
ORIENTATIONS = range(1, 9)


def stored_turned(upright, orientation, format="JPEG"):
    """The bytes of a file that shows as `upright` once its EXIF orientation is applied."""
    exif, file = Image.Exif(), BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    stored = upright.transpose(_STORED_AS[orientation]) if orientation > 1 else upright
    stored.save(file, format, exif=exif, **({} if format == "TIFF" else {"quality": 95}))
    return file.getvalue()
