"""Someone at the page, who finds things by their roles and labels."""

import os
import subprocess
from pathlib import Path

from playwright.sync_api import expect

# Only a failing test waits this long. The first job may have kernels to compile.
PATIENCE_MILLISECONDS = 120_000


def csv(columns, rows):
    def cell(value):
        return '"{}"'.format(value.replace('"', '""')) if isinstance(value, str) else str(value)

    return "".join(",".join(map(cell, row)) + "\n" for row in [columns, *rows]).encode()


def run_in_shell(command, folder, **variables):
    """What a copied command prints."""
    env = {"PATH": os.environ["PATH"], **variables}
    run = subprocess.run(["sh", "-c", command], cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.errors, self.requests, self.expected_refusals = [], [], set()
        page.on("console", self._note)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def _note(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def open(self, view=""):
        self.page.goto(f"{self.url}/#/{view}")

    def role(self, role, name=None):
        return self.page.get_by_role(role, name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def press(self, name):
        self.role("button", name).click()

    def follow(self, name):
        self.role("link", name).first.click()

    def unfold(self, summary):
        self.page.locator("summary", has_text=summary).filter(visible=True).first.click()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def choose_file(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").set_input_files(file)

    def upload(self, name, content):
        """From the start to the dataset's view. Returns its id."""
        self.open()
        self.sees("Drop a table here")
        self.choose_file(name, content)
        return self.arrives_at("datasets")

    def arrives_at(self, collection):
        """Waits for the view of one dataset, job, model or study, and returns its id."""
        self.page.wait_for_url(f"**/#/{collection}/*")
        self.waits()
        return self.page.url.rpartition("/")[2]

    def waits(self):
        expect(self.page.locator("main:not([aria-busy]) h1")).to_be_visible()

    def prediction(self):
        return self.role("status", "Prediction").locator("dd")

    def figures(self):
        """The titles of the view's figures, once each is drawn."""
        self.waits()
        expect(self.page.locator("figure").first).to_be_visible()
        expect(self.page.locator("figure .busy")).to_have_count(0)
        expect(self.page.locator("figure [role=alert]")).to_have_count(0, timeout=1000)
        return [image.get_attribute("alt") for image in self.page.locator("figure img").all()]

    def download(self, button):
        """The file's name and content."""
        with self.page.expect_download() as started:
            self.press(button)
        return started.value.suggested_filename, Path(started.value.path()).read_bytes()

    def copy(self, label):
        snippet = self.page.locator(".snippet", has=self.role("region", label))
        snippet.get_by_role("button").click()
        expect(snippet.get_by_role("button")).to_have_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")
