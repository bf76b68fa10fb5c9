import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import annotation, write
from twoclicks_core.errors import InputError
from twoclicks_core.formats.voc import read_voc
from twoclicks_core.labels import KINDS

CLEAN = {"a.jpg": {"dog", "potted plant"}, "b.jpg": set(), "007.jpg": {"hot dog"}}


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "classes.txt", "background\ndog\npotted plant\nhot dog\n")
    for stem in "a", "b", "007", "unlisted":
        write(tmp_path / f"JPEGImages/{stem}.jpg", Image.new("RGB", (40, 30)))
    return tmp_path


def tags(root, text):
    write(root / "tags.csv", text)
    data = read_voc(root, ["tags"], None, hold_back=False)
    assert all("tags" in example.labels.complete_kinds for example in data.examples)
    return {e.name: {data.classes[key] for key in e.labels.tags} for e in data.examples}


@pytest.mark.parametrize(
    "text",
    [
        "image,tags\na.jpg,dog potted plant\nb.jpg,\n007.jpg,hot dog\n",
        "\ufeffImage;Tags\r\n\r\nA.JPG; Potted  Plant DOG\r\n;\r\nb\r\n007;Hot Dog",
        "My tags, May\t\r\rfile name\tlabels\rJPEGImages\\a.jpg\tdog, potted plant\rb\t\r007\thot_dog\r",
        'notes,tags,image\nblurred,"dog; potted plant",a\nempty,background,b\n,hot dog,007\n',
        "image,tags,,\na,dog,potted plant,dog\nb,,,\n007,hot dog,,\n",
        "image,tag 1,tag 2,by\na,dog,potted plant,Ann\nb,,,Ann\n007,hot dog,,Bo\n",
        "b\na;dog\n007;hot dog\na;potted plant\n",
    ],
)
def test_files_as_people_save_them_give_the_same(root, text):
    assert tags(root, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,dog cat\nb,Dog", {"a.jpg": {"Dog", "cat"}, "b.jpg": {"Dog"}}),
        ('a,"dog, potted plant"\nb,\n007,hot dog', CLEAN),
    ],
)
def test_without_a_class_file_the_classes_come_from_the_names(root, text, expected):
    (root / "classes.txt").unlink()
    assert tags(root, text) == expected


def test_accents_match_however_they_are_encoded(root):
    write(root / "classes.txt", "background\ncr\u00e8me")
    write(root / "JPEGImages/caf\u00e9.jpg", Image.new("RGB", (40, 30)))
    assert list(tags(root, "cafe\u0301,cre\u0300me").values()) == [{"cr\u00e8me"}]


def test_a_class_file_may_lack_the_background(root):
    write(root / "classes.txt", "dog\ncat")
    assert tags(root, "a,dog\nb,cat") == {"a.jpg": {"dog"}, "b.jpg": {"cat"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,tags\n\na,dog cow", "line 3: The class 'cow' is unknown"),
        ("image,tags\n7,dog", "line 2: There is no image '7'.*leading zeros"),
        ("image,dog,hot dog\na,1,0", "no header.*image,tags"),
        ('image,tags\na,"dog\nb,dog', "line 3.*quotation mark"),
        ("", "None of the chosen images.*tags.csv"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(root, text, message):
    with pytest.raises(InputError, match=message):
        tags(root, text)


def test_rows_for_images_that_are_gone_are_reported(root, caplog):
    assert tags(root, "image,tags\na,dog\ngone,dog") == {"a.jpg": {"dog"}}
    assert "line 3: There is no image 'gone'" in caplog.text


def test_an_import_completes_only_the_kinds_that_it_carries(root):
    write(root / "tags.csv", "image,tags\na,dog\nb,\n")
    write(root / "Annotations/007.xml", annotation([("dog", (1, 1, 5, 5))]))
    for stem in "b", "unlisted":
        write(root / f"Scribbles/{stem}.png", np.ones((30, 40), np.uint8))

    def complete(kinds):
        return {
            e.name: e.labels.complete_kinds for e in read_voc(root, kinds, None, hold_back=False).examples
        }

    assert complete(KINDS) == {"a.jpg": ("tags",), "007.jpg": ("boxes",), "b.jpg": (), "unlisted.jpg": ()}
    write(root / "tags.csv", "not,read\n")
    assert complete(["boxes"]) == {"007.jpg": ("boxes",)}
