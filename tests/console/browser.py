"""Headless Chromium on the console, driven by what a user sees."""

import os

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys

from harness.waiting import wait_until

FLAGS = [
    "--headless=new",
    # CI runs as root, with a small /dev/shm.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--window-size=1280,900",
    # Nothing but loopback can be reached, and nothing else is tried.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
# An open dialog hides the page from a user, and so from these.
SCOPE = "([...document.querySelectorAll('dialog[open]')].pop() ?? document)"
FIND = f"""
    const [selector, text, beside] = arguments;
    const found = [...{SCOPE}.querySelectorAll(selector)].find((it) => it.checkVisibility()
        && (text === null || (it.ariaLabel ?? it.textContent).trim() === text)
        && (beside === null || it.closest("tr, .notice")?.textContent.includes(beside)));
    if (!found) return false;
"""
# Finding and acting are one step. Between WebDriver's aim and its click, a refresh could move rows.
CLICK = """
    found.scrollIntoView({ block: "center", inline: "nearest" });
    const { x, y, width, height } = found.getClientRects()[0];
    if (!found.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false;
    found.focus();
    found.click();
    return true;
"""
SELECT = "found.focus(); found.select(); return true;"


class Browser:
    def __init__(self, profile):
        # With both paths given Selenium fetches no driver, and with this it could not.
        os.environ["SE_OFFLINE"] = "true"
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        for flag in [*FLAGS, f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def go(self, page):
        """Returns once that page has taken the last one's place."""
        self.driver.execute_async_script(
            """const [page, done] = arguments;
            addEventListener("hashchange", () => done(), { once: true });
            history.replaceState(null, "", "#");
            location.hash = "#/" + page;""",
            page,
        )

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])]"
        script += ".filter((it) => it.checkVisibility()).map((it) => it.textContent)"
        try:
            return self.run(script, selector)
        except WebDriverException:
            # The page is being loaded again.
            return []

    def see(self, text, within="body"):
        try:
            wait_until(lambda: any(text in it for it in self.texts(within)), repr(text))
        except AssertionError as error:
            error.add_note(f"the page says: {self.texts('body')}")
            raise

    def _use(self, act, selector, text=None, beside=None):
        def attempt():
            try:
                return self.run(FIND + act, selector, text, beside)
            except WebDriverException:
                # The page is being loaded again.
                return False

        wait_until(attempt, f"{text or selector} among {selector}")

    def click(self, label, beside=None):
        """`beside` is text in the same row."""
        self._use(CLICK, "button, a, [type=checkbox]", label, beside)

    def type(self, selector, text):
        """In one go, as a paste does: each key would cost a frame."""
        self._use(SELECT, selector)
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def enter(self, selector, text):
        self.type(selector, text)
        self.press(Keys.ENTER)

    def submit(self, verb, **fields):
        for name, text in fields.items():
            self.type(f"[name={name}]", text)
        self._use(CLICK, "form button", verb)

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.run("const it = document.activeElement; return it.ariaLabel ?? it.textContent")

    def errors(self):
        """Exceptions and breaches of the policy since the last call. A refusal is neither."""
        lines = [entry["message"] for entry in self.driver.get_log("browser")]
        return [line for line in lines if "Failed to load resource" not in line]
