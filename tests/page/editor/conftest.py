import pytest

from tests.page.editor_support import Editor, blank_png, upload


@pytest.fixture
def blank_project(api, make_project):
    """Makes a project of blank pictures. Its class ids are `ids`."""

    def blank_project(images=1, **options):
        project = make_project(**options)
        project["images"] = upload(api, project, *map(blank_png, range(images)))
        project["ids"] = [one["id"] for one in project["classes"]]
        return project

    return blank_project


@pytest.fixture
def project(blank_project):
    return blank_project()


@pytest.fixture
def editor(page, project):
    return Editor(page, project["images"][0]).open()
