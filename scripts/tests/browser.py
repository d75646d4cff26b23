# SPDX-License-Identifier: GPL-2.0
"""Headless Chromium, with no network."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from command_kit import eventually


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND",
                 "window-size=1280,1000", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    """A report that is open in the browser."""

    def __init__(self, driver, path, width=1280, scheme="light"):
        self.driver = driver
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", dict(
            width=width, height=900, deviceScaleFactor=1, mobile=False))
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dict(
            features=[dict(name="prefers-color-scheme", value=scheme)]))
        # An earlier test may have left the pointer where it would hover over something.
        driver.execute_cdp_cmd("Input.dispatchMouseEvent", dict(type="mouseMoved", x=0, y=0))
        driver.get(path.as_uri())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map(e => e.innerText.trim())", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def cells(self, table):
        return self.run("return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)]"
                        ".map(row => [...row.cells].map(cell => cell.innerText))", table)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element

    def search(self, query, box="#search"):
        """As if it were pasted."""
        self.run("""const box = document.querySelector(arguments[0]); box.value = arguments[1];
                    box.dispatchEvent(new Event("input"))""", box, query)

    def shows(self, name):
        """Waits for the view whose subtitle starts with `name`, and gives its figures."""
        eventually(lambda: "".join(self.texts("dialog[open] header p")).startswith(name))
        return dict(zip(self.texts(".figures dt"), self.texts(".figures dd")))

    def open(self, anchor, name=""):
        self.run("location.hash = arguments[0]", anchor)
        return self.shows(name or anchor.replace("-", " ") + ",")

    def close(self):
        self.press(Keys.ESCAPE)
        eventually(lambda: self.run("return location.hash == '#closed' && !view.open"))

    def lines(self, canvas):
        return self.run("return Chart.getChart(arguments[0]).data.datasets"
                        ".map(line => [line.label, line.data.map(point => point.y)])", canvas)
