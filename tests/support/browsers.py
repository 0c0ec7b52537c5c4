"""Real browsers, driven by WebDriver, and what a test does with a page."""

import base64
import contextlib
import io
import os

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from support.programs import needs, wait_for

BROWSERS = ("chromium", "firefox")

_ADDRESS_HAS_MOMENT = """document.getElementById('moment').innerText.replaceAll(',', '').split(/\\s/)
    .includes(new URLSearchParams(location.hash.slice(1)).get('sample'))"""
_FOCUS = """(e => {
    const box = e.getBoundingClientRect();
    const covering = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return {id: e.id, outlined: getComputedStyle(e).outlineStyle != 'none', in_sight: e.contains(covering)};
})(document.activeElement)"""
_LEFT_EDGE = """((selector, words) => {
    const texts = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && !texts.currentNode.data.includes(words));
    const [range, start] = [new Range(), texts.currentNode.data.indexOf(words)];
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + words.length);
    return range.getBoundingClientRect().left;
})(...arguments)"""


class _Geckodriver(webdriver.FirefoxService):
    def send_remote_shutdown_command(self):
        """Geckodriver has none, and Selenium leaves its refusal unclosed, which warns."""


@contextlib.contextmanager
def open_page(browser, downloads):
    """A page in a new headless browser, which saves files into `downloads`."""
    if browser == "chromium":
        options, service = webdriver.ChromeOptions(), webdriver.ChromeService(needs("chromedriver"))
        options.binary_location = needs("chromium")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        for argument in ["--headless", "--disable-component-update", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(argument)
    else:
        options, service = webdriver.FirefoxOptions(), _Geckodriver(needs("geckodriver"))
        options.binary_location = needs("firefox-esr")
        options.add_argument("--headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.enable_bidi = True
    with {"chromium": webdriver.Chrome, "firefox": webdriver.Firefox}[browser](options, service) as driver:
        yield Page(driver, downloads)


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.errors = driver, downloads, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def open(self, address, width=1280):
        self.driver.get("about:blank")
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": 900}
        )
        self.driver.get(address)
        wait_for(lambda: self.errors or self.text("#moment"))
        assert self.errors == []
        return self

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """`expression` for every element `e` that matches."""
        return self.evaluate(f"[...document.querySelectorAll(arguments[0])].map(e => {expression})", selector)

    def texts(self, selector):
        """With runs of white space as one space."""
        return [" ".join(text.split()) for text in self.each(selector, "e.innerText ?? e.textContent")]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def find(self, selector):
        element = self.driver.find_element("css selector", selector)
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def click(self, selector):
        self.find(selector).click()

    def choose(self, selector, index):
        Select(self.find(selector)).select_by_index(index)

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def edges(self, figure="#graph"):
        return [title.split(":")[0] for title in self.texts(f"{figure} .edge title")]

    def slide(self, frame):
        """By keyboard, and until the address has followed."""
        before = self.driver.current_url
        self.find("#slider").send_keys(Keys.HOME + Keys.RIGHT * frame)
        wait_for(lambda: self.driver.current_url != before and self.evaluate(_ADDRESS_HAS_MOMENT))

    def focus(self):
        return self.evaluate(_FOCUS)

    def left_edge(self, selector, words):
        """Where they first are on the screen."""
        return self.evaluate(_LEFT_EDGE, selector, words)

    def download(self, button, name):
        self.click(button)
        wait_for(lambda: (self.downloads / name).exists() and (self.downloads / name).stat().st_size)
        return self.downloads / name

    def printed(self):
        """As a PDF."""
        return io.BytesIO(base64.b64decode(self.driver.print_page()))
