import errno
import os
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from tests.support.orientations import ORIENTATIONS, stored_turned
from tests.support.tiffs import REDUCED, TILED, tiff_of
from twoclicks_core.errors import InputError
from twoclicks_core.images import SUFFIXES, decode, decode_later_pages, pages, upright_file, upright_size
from twoclicks_core.samples import scene

UPRIGHT = scene(0).image.resize((160, 96))
HEIC = Path(__file__).with_name("turned.heic")


def saved(image, format, **options):
    file = BytesIO()
    image.save(file, format, **options)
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


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("factor", "floor"), [(257, 0), (16, 0), (4, 30_000)])
def test_deep_colour_is_rescaled_with_its_channels_together(suffix, factor, floor, tmp_path):
    pixels = np.array(UPRIGHT)
    pixels[0, :2] = [[0, 0, 0], [255, 255, 255]]
    path = tmp_path / f"deep{suffix}"
    cv2.imwrite(path, pixels[..., ::-1].astype(np.uint16) * factor + floor)
    for source in path, path.read_bytes(), BytesIO(path.read_bytes()):
        assert np.array_equal(decode(source), pixels)


def test_deep_colour_keeps_its_alpha():
    pixels = np.array([[[0, 0, 4000, 65535], [0, 0, 0, 0]]], np.uint16)
    content = cv2.imencode(".png", pixels)[1].tobytes()
    assert np.asarray(decode(content)).tolist() == [[[255, 0, 0], [255, 255, 255]]]


def test_values_that_are_not_numbers_do_not_set_the_range():
    values = np.array([[np.nan, 10, 15, 25, np.inf]], np.float32)
    assert np.asarray(decode(saved(Image.fromarray(values), "TIFF")))[0, :, 0].tolist() == [
        0,
        0,
        85,
        255,
        255,
    ]


def test_a_colour_profile_is_applied_unless_it_is_srgb_or_damaged():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"TEMP").replace(b"bXYZ", b"rXYZ").replace(b"TEMP", b"bXYZ")
    pixels = np.asarray(UPRIGHT, int)
    assert np.abs(decode(saved(UPRIGHT, "PNG", icc_profile=swapped)) - pixels[..., ::-1]).max() <= 1
    for profile in srgb, srgb[:200]:
        assert np.array_equal(decode(saved(UPRIGHT, "PNG", icc_profile=profile)), pixels)


def test_a_heic_is_turned_once():
    """As a phone stores it: the container and the EXIF both say to turn it."""
    image = decode(HEIC)
    assert image.size == upright_size(HEIC) == (96, 64)
    corners = np.asarray(image)[[8, 8, -8], [8, -8, 8]]
    assert np.abs(corners - 255 * np.eye(3)).max() < 40
    with pytest.raises(InputError, match=r"cut off|not an image"):
        decode(HEIC.read_bytes()[:-100])


def test_a_png_is_turned_by_exif_that_follows_its_pixels():
    content = stored_turned(UPRIGHT, 6, "PNG")
    start, pixels = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
    late = content[:start] + content[pixels:-12] + content[start:pixels] + content[-12:]
    assert upright_size(late) == decode(late).size == UPRIGHT.size


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_file_for_other_tools_is_upright_with_no_tag(orientation, tmp_path):
    path = tmp_path / "blob"
    path.write_bytes(stored_turned(UPRIGHT, orientation))
    file, suffix = upright_file(path)
    assert (suffix, file == path) == (".jpg", orientation == 1)
    with Image.open(path if file == path else BytesIO(file)) as plain:
        assert plain.getexif().get(ExifTags.Base.Orientation, 1) == 1
        assert np.abs(np.asarray(plain, int) - np.asarray(UPRIGHT)).mean() < 4


def test_pages_have_their_own_size_depth_and_orientation(tmp_path):
    turned = UPRIGHT.transpose(Image.Transpose.ROTATE_90), {ExifTags.Base.Orientation: 6}
    deep = Image.fromarray(np.array([[1000, 4000]], np.uint16))
    path = tmp_path / "scan.TIF"
    path.write_bytes(tiff_of(Image.new("L", (8, 8)), turned, deep, UPRIGHT))
    names, paths = zip(*pages("a/scan.TIF", path), strict=True)
    assert names == ("a/scan.TIF", "a/scan_page2.TIF", "a/scan_page3.TIF", "a/scan_page4.TIF")
    assert [upright_size(page) for page in paths] == [(8, 8), UPRIGHT.size, (2, 1), UPRIGHT.size]
    expected = UPRIGHT, [[[0, 0, 0], [255, 255, 255]]], UPRIGHT
    for page, (_, in_turn), pixels in zip(paths[1:], list(decode_later_pages(path)), expected, strict=True):
        assert np.array_equal(decode(page), pixels)
        assert np.array_equal(in_turn, pixels)
        assert np.array_equal(Image.open(BytesIO(upright_file(page)[0])), pixels)


def test_thumbnails_and_pyramids_are_no_pages(tmp_path):
    half, small = UPRIGHT.reduce(2), UPRIGHT.resize((20, 20))
    path = tmp_path / "slide.tif"
    path.write_bytes(tiff_of((small, REDUCED), UPRIGHT, (half, REDUCED), UPRIGHT, (half, TILED), small))
    assert [decode(page).size for _, page in pages("", path)] == [UPRIGHT.size, UPRIGHT.size, small.size]


def test_awkward_real_files_decode_at_their_stated_size_as_other_tools_get_them(shared_data):
    paths = [path for path in (shared_data / "images").iterdir() if path.suffix in SUFFIXES]
    assert len(paths) > 30
    for path in paths:
        image, (file, _) = decode(path), upright_file(path)
        assert (image.mode, image.size) == ("RGB", upright_size(path)), path.name
        assert len(pages(path.name, path)) == (3 if path.stem == "multipage" else 1), path.name
        plain = cv2.imdecode(np.frombuffer(path.read_bytes() if file == path else file, np.uint8), 1)
        assert np.abs(plain[..., ::-1] - np.asarray(image, int)).mean() < 2, path.name


@pytest.mark.parametrize(
    ("name", "alike"),
    [
        *((f"hopper.{kind}", "hopper.png") for kind in ("Lab.tif", "bmp", "gif", "jpg", "tif", "webp")),
        *((f"Landscape_{orientation}.jpg", "Landscape_1.jpg") for orientation in (3, 6, 7)),
        ("hopper_orientation_6.webp", "hopper.png"),
        ("16bit.MM.cropped.tif", "16bit.deflate.tif"),
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("tiff_strip_cmyk_jpeg.tif", "pil_sample_rgb.jpg"),
        ("pil123p.png", "pil123rgba.png"),
        ("transparent.gif", "transparent.png"),
        ("transparent.webp", "transparent.png"),
        ("i_trns.png", "l_trns.png"),
    ],
)
def test_one_real_picture_looks_alike_however_it_is_stored(name, alike, shared_data):
    first, second = (np.asarray(decode(shared_data / "images" / one).reduce(4), int) for one in (name, alike))
    assert np.ptp(first) > 100
    assert np.abs(first - second).mean() < 6


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EMFILE])
def test_a_shortage_of_the_machine_is_not_blamed_on_the_image(code):
    class Failing(BytesIO):
        def read(self, size=-1):
            raise OSError(code, os.strerror(code))

    with pytest.raises(OSError, match=os.strerror(code)):
        decode(Failing(saved(UPRIGHT, "JPEG")))
