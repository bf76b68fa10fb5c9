"""The page says when the service cannot do its work, and never just spins."""

import pytest
from playwright.sync_api import expect

ALIVE = {"interactive": True, "background": True, "long": True}


@pytest.mark.parametrize(
    ("status", "text"),
    [
        ({"workers_alive": ALIVE | {"long": False}}, "No worker is running for training"),
        ({"note": "Downloading SAM 2.1: 43%"}, "Downloading SAM 2.1: 43%. You can upload and draw meanwhile"),
        ({"problem": "The weights cannot be downloaded."}, "The weights cannot be downloaded."),
        (None, "The server cannot be reached"),
    ],
)
def test_a_banner_names_the_trouble_and_leaves_with_it(page, status, text):
    healthy = {"workers_alive": ALIVE, "note": None, "problem": None}
    page.route(
        "**/api/status", lambda route: route.fulfill(json=healthy | status) if status else route.abort()
    )
    page.goto("/")
    expect(page.locator(".banner")).to_contain_text(text)
    page.route("**/api/status", lambda route: route.fulfill(json=healthy))
    page.get_by_role("link", name="System").click()
    expect(page.locator(".banner")).to_be_empty()


def test_the_system_page_shows_workers_devices_and_queues(page):
    page.goto("/#/system")
    for queue in "interactive", "background", "long":
        expect(page.get_by_role("row").filter(has_text=queue).filter(has_text="Running")).to_have_count(1)
    expect(page.get_by_role("columnheader", name="Device")).to_be_visible()
    expect(page.get_by_role("row", name="Long Training")).to_be_visible()


def test_a_page_that_fails_to_load_can_be_tried_again(page):
    page.route("**/api/tokens", lambda route: route.abort())
    page.goto("/#/account")
    expect(page.get_by_role("main")).to_contain_text("The server cannot be reached")
    page.unroute("**/api/tokens")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Account")
