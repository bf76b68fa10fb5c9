from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.support.receiver import Receiver

NAME = "<b>Watched</b>"


def test_an_admin_adds_a_webhook_and_finds_that_in_the_audit_trail(page, make_project, check_accessibility):
    project = make_project(name=NAME)
    page.goto("/#/webhooks")
    with Receiver() as receiver:
        page.get_by_role("button", name="Add webhook").click()
        page.get_by_label("Address").fill(receiver.url)
        page.get_by_label("Jobs of").select_option(label=NAME)
        page.get_by_role("button", name="Add", exact=True).click()
        secret = page.get_by_role("dialog", name="Signing secret").locator("code").inner_text()
        page.get_by_role("dialog", name="Signing secret").get_by_role("button", name="Close").click()
        row = page.get_by_role("row").filter(has_text=NAME)
        row.get_by_role("button", name="Test").click()
        expect(row).to_contain_text("Delivered")
        message = receiver.take()
        assert Webhook(secret).verify(message.body, message.headers)["type"] == "webhook.test"
        check_accessibility(page)
        row.get_by_role("button", name="Deliveries").click()
        expect(page.get_by_role("dialog")).to_contain_text("The receiver answered 200.")
        page.keyboard.press("Escape")
        row.get_by_role("button", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(row).to_have_count(0)

    page.get_by_role("link", name="Audit trail").click()
    made = page.get_by_role("cell", name=f"Made the project {NAME}.")
    expect(made).to_be_visible()
    page.get_by_label("What").select_option("Webhooks")
    page.get_by_label("Last day").fill(page.evaluate("new Date().toLocaleDateString('sv')"))
    page.get_by_role("button", name="Filter").click()
    expect(made).to_have_count(0)
    expect(page.get_by_role("cell", name=f"for the project {NAME}.")).to_be_visible()
    check_accessibility(page)
    page.goto(f"/#/projects/{project['id']}/audit")
    expect(made).to_be_visible()
