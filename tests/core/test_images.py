from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.support.orientations import ORIENTATIONS, stored_turned
from twoclicks_core.errors import InputError
from twoclicks_core.images import SUFFIXES, decode, upright_size
from twoclicks_core.samples import scene

UPRIGHT = scene(0).image.resize((160, 96))


def saved(image, format):
    file = BytesIO()
    image.save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_every_orientation_comes_out_upright(orientation, format, tmp_path):
    content = stored_turned(UPRIGHT, orientation, format)
    (tmp_path / "file").write_bytes(content)
    for source in content, tmp_path / "file":
        assert upright_size(source) == UPRIGHT.size
        assert np.abs(np.asarray(decode(source), int) - np.asarray(UPRIGHT)).mean() < 4


def test_a_reduced_decoding_is_upright_and_not_too_small():
    assert decode(stored_turned(UPRIGHT, 6), long_side=50).size == (80, 48)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF"])
def test_a_cut_off_file_is_refused(format):
    content = saved(UPRIGHT, format)
    with pytest.raises(InputError, match=r"cut off|not an image"):
        decode(content[: len(content) // 2])


def test_text_is_refused():
    with pytest.raises(InputError, match=r"not an image.*Save it as JPEG"):
        decode(b"name,value\n")


def test_too_many_pixels_are_refused_from_the_header():
    header = saved(Image.new("1", (12_000, 11_000)), "PNG")[:200]
    with pytest.raises(InputError, match="12000 x 11000 pixels, over the limit"):
        decode(header)


def test_sixteen_bits_are_rescaled_and_not_clipped():
    values = np.array([[1000, 2000, 4000]], np.uint16)
    assert np.asarray(decode(saved(Image.fromarray(values), "PNG")))[0, :, 0].tolist() == [0, 85, 255]


def test_awkward_real_files_decode_at_their_stated_size(shared_data):
    paths = [path for path in (shared_data / "images").iterdir() if path.suffix in SUFFIXES]
    assert len(paths) > 30
    for path in paths:
        image = decode(path)
        assert (image.mode, image.size) == ("RGB", upright_size(path)), path.name
