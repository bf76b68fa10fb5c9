import errno
from io import BytesIO

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from tests.server.dataset_support import keys, laptop_only
from tests.server.support import HEIGHT, WIDTH, at_once, ok, photo, refused
from tests.support.tiffs import tiff_of
from twoclicks_core import images, intake, tiff_pages


def picture(site, image_id, size):
    response = site.admin.get(f"/api/images/{image_id}/{size}")
    assert response.headers["content-type"] == "image/jpeg"
    assert response.headers["cache-control"].startswith("private")
    return PIL.Image.open(BytesIO(response.content))


def test_bad_files_do_not_cost_the_rest(site, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BYTES", 50_000)
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    files = {
        "first.jpg": (photo(), None),
        "notes.jpg": (b"just text", "not an image"),
        "empty.jpg": (b"", "not an image"),
        "cut.jpg": (photo()[:-400], "cut off"),
        "cut.png": (photo(format="PNG")[:-400], "cut off"),
        "heavy.jpg": (photo() + bytes(50_000), "over the limit"),
        "wide.jpg": (photo(size=(200, 100)), "200 x 100"),
        "x" * 600: (photo(), "Shorten it"),
        "really a png.txt": (photo(format="PNG"), None),
    }
    entries = site.upload(*((name, content) for name, (content, _) in files.items()))
    assert [entry["name"] for entry in entries] == list(files)
    for entry, (_, words) in zip(entries, files.values(), strict=True):
        if words:
            assert set(entry) == {"name", "error"}
            assert words in entry["error"]
        else:
            assert (entry["width"], entry["height"], "error" in entry) == (WIDTH, HEIGHT, False)
    assert site.names() == ["first.jpg", "really a png.txt"]
    assert len(keys(site, "images")) == 2
    assert ("wake", {}) in site.workers.sent


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_file_that_could_not_be_stored_is_not_acknowledged(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(site.blobs, "put", full)
        assert "full" in refused(site.admin.post(f"{site.project}/images", files={"files": photo(1)}), 503)
    assert site.names() == []
    assert site.upload(("a.jpg", photo(1)))[0]["duplicate"] is False


def test_a_file_that_is_collected_as_it_is_uploaded_again_is_not_lost(site, monkeypatch, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(photo(1))
    intake.store_image(site.blobs, "left over", path)
    add_row, [key] = intake._add_row, keys(site, "images")
    monkeypatch.setattr(intake, "_add_row", lambda *given: site.blobs.delete(key) or add_row(*given))
    [entry] = site.upload(("a.jpg", photo(1)))
    assert site.admin.get(f"/api/images/{entry['id']}/original").content == photo(1)


def test_pictures_are_shown_though_the_store_is_full(site, monkeypatch):
    image_id = site.add_image()
    monkeypatch.setattr(site.blobs, "put", full)
    assert {picture(site, image_id, size).size for size in ("preview", "tiles/0/0/0")} == {(WIDTH, HEIGHT)}


def test_a_missing_original_is_named(site):
    image_id = site.add_image()
    site.blobs.delete_folder("images")
    assert picture(site, image_id, "thumbnail")
    for part in "original", "preview", "tiles/0/0/0":
        assert "from a backup" in refused(site.admin.get(f"/api/images/{image_id}/{part}"), 503)


def test_a_download_that_broke_off_can_go_on(site):
    route, whole = f"/api/images/{site.upload(('a.jpg', photo(1)))[0]['id']}/original", photo(1)
    tag = site.admin.get(route).headers["etag"]
    rest = site.admin.get(route, headers={"Range": "bytes=100-", "If-Range": tag})
    assert (rest.status_code, rest.content) == (206, whole[100:])
    assert rest.headers["content-range"] == f"bytes 100-{len(whole) - 1}/{len(whole)}"
    assert site.admin.get(route, headers={"Range": "bytes=2-4"}).content == whole[2:5]
    for headers in {"Range": "bytes=100-", "If-Range": '"other"'}, {"Range": "bytes=99999-"}, {"Range": "x"}:
        reply = site.admin.get(route, headers=headers)
        assert (reply.status_code, reply.content) == (200, whole)


def test_a_duplicate_gives_the_stored_record(site):
    first, again, other = site.upload(("a.jpg", photo(1)), ("copy.jpg", photo(1)), ("a.jpg", photo(2)))
    assert again == {**first, "duplicate": True}
    assert other["id"] != first["id"]
    [elsewhere] = site.upload(("a.jpg", photo(1)), project_id=site.add_project()["id"])
    assert not elsewhere["duplicate"]


def test_one_file_sent_many_times_at_once_is_one_image(site):
    entries = at_once(*[lambda: site.upload(("a.jpg", photo(1)))[0]] * 8)
    assert len({entry["id"] for entry in entries}) == 1
    assert sum(not entry["duplicate"] for entry in entries) == 1


def test_uploading_a_deleted_image_brings_it_back_with_its_labels(site):
    image_id = site.upload(("a.jpg", photo(1)))[0]["id"]
    site.save(image_id, tags=[site.cat])
    ok(site.admin.delete(f"/api/images/{image_id}"))
    [entry] = site.upload(("a.jpg", photo(1)))
    assert (entry["id"], entry["deleted_at"], entry["class_ids"]) == (image_id, None, [site.cat])


def test_known_files_match_in_name_size_and_time(site):
    content, when = photo(), 1_700_000_000_000
    site.upload(("d/a.jpg", content), ("d/copy.jpg", content), ("bad.jpg", b"bad"), modified=[when] * 3)
    stamp = {"name": "d/a.jpg", "size": len(content), "modified": when}
    changes = [{}, {"name": "d/copy.jpg"}, {"size": 1}, {"modified": 1}, {"name": "bad.jpg", "size": 3}]
    many = [{**stamp, "name": f"{number}.jpg"} for number in range(2000)]

    def known(stamps):
        return ok(site.admin.post(f"{site.project}/images/known", json={"files": stamps}))["known"]

    assert known(many + [stamp | change for change in changes]) == [False] * 2000 + [True] * 2 + [False] * 3
    ok(site.admin.delete("/api/images/1"))
    assert known([stamp]) == [False]
    uneven = site.admin.post(f"{site.project}/images", files={"files": content}, data={"modified": [1, 2]})
    assert "one a file" in refused(uneven, 422)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("trip/day 1/été.jpg", "trip/day 1/été.jpg"),
        ("../../up.jpg", "up.jpg"),
        ("/top//./a.jpg", "top/a.jpg"),
        ("win\\dows.jpg", "win/dows.jpg"),
        ('<b>"猫";.jpg', '<b>"猫";.jpg'),
    ],
)
@laptop_only
def test_names_are_kept_as_relative_paths(site, sent, kept):
    [entry] = site.upload((sent, photo(1)))
    assert entry["name"] == kept
    original = site.admin.get(f"/api/images/{entry['id']}/original")
    assert original.content == photo(1)
    assert original.headers["content-disposition"].startswith("attachment")


@pytest.mark.parametrize("orientation", range(1, 9))
@laptop_only
def test_every_picture_is_upright(site, orientation):
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:16, :32] = 255
    exif, file = PIL.Image.Exif(), BytesIO()
    exif[0x0112] = orientation
    PIL.Image.fromarray(pixels).save(file, "JPEG", exif=exif)
    upright = PIL.ImageOps.exif_transpose(PIL.Image.open(file))

    [entry] = site.upload(("a.jpg", file.getvalue()))
    assert (entry["width"], entry["height"]) == upright.size
    for size in ("thumbnail", "preview", "full"):
        shown = picture(site, entry["id"], size)
        assert not shown.getexif()
        assert np.array_equal(np.asarray(shown) > 127, np.asarray(upright) > 127)


def test_pictures_keep_to_their_sizes_and_are_made_again_if_lost(site):
    [entry] = site.upload(("wide.tif", photo(size=(3200, 100), format="TIFF")))
    site.blobs.delete_folder("pictures")
    sizes = [picture(site, entry["id"], size).size for size in ("thumbnail", "preview", "full")]
    assert sizes == [(320, 10), (2048, 64), (3200, 100)]


@laptop_only
def test_equal_names_in_different_folders_stay_apart(site):
    entries = site.upload(("a/1.jpg", photo(1)), ("b/1.jpg", photo(2)))
    assert site.names() == ["a/1.jpg", "b/1.jpg"]
    originals = [site.admin.get(f"/api/images/{entry['id']}/original").content for entry in entries]
    assert originals == [photo(1), photo(2)]


def test_each_page_of_a_tiff_becomes_an_image(site, tmp_path):
    blank = PIL.Image.new("L", (30, 20), 255)
    content = tiff_of(PIL.Image.new("RGB", (40, 10)), blank, blank)
    [first] = site.upload(("d/scan.tif", content))
    records = [first, *first["pages"]]
    assert site.names() == ["d/scan.tif", "d/scan_page2.tif", "d/scan_page3.tif"]
    for record, size, grey in zip(records, [(40, 10), (30, 20), (30, 20)], [0, 255, 255], strict=True):
        shown = picture(site, record["id"], "preview")
        assert (shown.size, shown.getpixel((0, 0))[0]) == ((record["width"], record["height"]), grey)
        assert shown.size == size
        assert site.admin.get(f"/api/images/{record['id']}/original").content == content

    [again] = site.upload(("copy.tif", content))
    assert [(one["id"], one["duplicate"]) for one in (again, *again["pages"])] == [
        (n, True) for n in (1, 2, 3)
    ]
    # An import must recognise the pages that an upload made.
    (path := tmp_path / "scan.tif").write_bytes(content)
    for name, page in images.pages("scan.tif", path):
        assert intake.store_image(site.blobs, name, page).digest == intake.image_digest(page)
    assert len(keys(site, "images")) == 3


@laptop_only
def test_a_tiff_with_too_many_pages_or_a_bad_one_adds_none(site, monkeypatch):
    monkeypatch.setattr(tiff_pages, "MAX_PAGES", 3)
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    page, wide = PIL.Image.new("L", (50, 50)), PIL.Image.new("L", (200, 100))
    three = tiff_of(page, page, page)
    files = tiff_of(*[page] * 4), three[:-1000], tiff_of(page, wide)
    errors = [entry["error"] for entry in site.upload(*(("scan.tif", file) for file in files))]
    for error, words in zip(errors, ["limit of 3 pages", "cut off", "200 x 100"], strict=True):
        assert words in error
    assert site.names() == []


def test_tiles_cover_each_level_with_a_margin(site):
    stripes = np.tile(np.arange(4200) // 8 % 32 * 8, (20, 1)).astype(np.uint8)
    [entry] = site.upload(("wide.tif", tiff_of(PIL.Image.fromarray(stripes))))
    for tile, expected in {
        "0/0/0": stripes[:, :1032],
        "0/4/0": stripes[:, 4088:],
        "1/1/0": stripes[::2, 2032:4112:2],
    }.items():
        shown = picture(site, entry["id"], f"tiles/{tile}").convert("L")
        assert np.abs(np.asarray(shown, int) - expected).mean() < 1
    for tile in "0/5/0", "0/0/1", "0/-1/0", "2/0/0", "-1/0/0":
        assert "5 x 1, 3 x 1" in refused(site.admin.get(f"/api/images/{entry['id']}/tiles/{tile}"), 404)
