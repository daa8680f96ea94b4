"""For the web tests: a real `fitline serve`, and a browser's tab without the browser."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from fastapi.testclient import TestClient

from fitline.web.app import create_app


@contextmanager
def serving(*words, port=0, **environment):
    """The process and its address, on a free port of this machine."""
    command = [Path(sys.executable).with_name("fitline"), "serve", "--no-browser", "--port", port]
    environment = os.environ | {"LANGUAGE": "en"} | environment
    with subprocess.Popen(
        list(map(str, [*command, *words])), stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            yield process, process.stdout.readline().strip().rstrip("/")
        finally:
            process.terminate()


def program(*names):
    """The path of a program that a test needs. Without it the test skips, except in CI."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if path := next(filter(None, (shutil.which(name, path=search) for name in names)), None):
        return path
    missing = pytest.fail if os.environ.get("FITLINE_REQUIRE_ALL") else pytest.skip
    return missing(f"this test needs {names[0]} on PATH")


def client_of(app=None):
    app = app or create_app(lang="en")
    return TestClient(app, base_url="http://127.0.0.1:8642", headers={"accept": "text/html"})


class Tab:
    """It sends only what the page that it shows holds: that page's links, and its forms' fields."""

    def __init__(self, client, address="/data"):
        self.client = client
        self.open(address)

    def open(self, address):
        return self._show(self.client.get(address))

    def go(self, step):
        return self.follow(f"nav a[href^='/{step}']")

    def follow(self, selector):
        return self.open(self.find(selector)["href"])

    def download(self, selector):
        answer = self.client.get(self.find(selector)["href"])
        assert answer.is_success, answer.text
        return answer

    def find(self, selector):
        found = self.page.select_one(selector)
        assert found is not None, f"no {selector} in: {self.page.main.get_text(' ', strip=True)}"
        return found

    def text(self, selector="main"):
        return " ".join(self.find(selector).get_text(" ").split())

    def table(self, selector):
        rows = self.find(selector).select("tr")
        return [[cell.get_text().strip() for cell in row.select("th, td")] for row in rows]

    def values(self, form):
        found = {}
        for field in self.find(form).select("input[name], select[name]"):
            if field.name == "select":
                found[field["name"]] = (field.find(selected=True) or field.option)["value"]
            elif field.get("type") == "checkbox":
                found |= {field["name"]: field["value"]} if field.has_attr("checked") else {}
            elif field.get("type") != "file":
                found[field["name"]] = field.get("value", "")
        return found

    def post(self, form, changes=None, button=None, files=None):
        """The answer to a form. A change of None switches a field off."""
        element, values = self.find(form), self.values(form)
        unknown = [name for name in changes or () if not element.find(attrs={"name": name})]
        assert not unknown, f"the form has no {unknown}"
        values |= changes or {}
        address = self.address if element.has_attr("data-live") else element["action"]
        if button:
            pressed = self.find(button)
            address = pressed.get("formaction", element["action"])
            values |= {pressed["name"]: pressed["value"]} if pressed.has_attr("name") else {}
        sent = {name: str(value) for name, value in values.items() if value is not None}
        return self.client.post(address, data=sent, files=files)

    def submit(self, form, changes=None, button=None):
        return self._show(self.post(form, changes, button))

    def drop(self, field, content, name="sales.csv", changes=None):
        return self._show(self.post(f"form:has({field})", changes, files={"file": (name, content)}))

    def example(self, name="houses.csv"):
        return self.submit("form.tiles", button=f"[value='{name}']")

    def fit(self, changes=None, kind="plain"):
        self.submit("#choices", changes, ".toolbar button").wait()
        return self.follow(f"#use-{kind}") if self.page.select_one(f"#use-{kind}") else self

    def wait(self):
        while self.page.select_one("[data-poll]"):
            time.sleep(0.05)
            self.open(self.address)
        return self

    def value(self, **home):
        self.submit("#home", {f"x:{name}": text for name, text in home.items()})
        return self.figure

    @property
    def figure(self):
        return float(self.text("#figure").replace(",", ""))

    @property
    def address(self):
        return self.page.body["data-address"]

    def _show(self, answer):
        self.status, self.page = answer.status_code, BeautifulSoup(answer.text, "html.parser")
        return self
