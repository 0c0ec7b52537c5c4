import pytest

from edgewise_host.reporting import make_report
from support.browsers import BROWSERS, open_page


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request, tmp_path_factory):
    with open_page(request.param, tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of a file or of some rigs. It must ask for nothing beyond itself, and raise no error."""

    def show(*rigs, file=tmp_path / "<b>&a.db", width=1280):
        for rig in rigs:
            rig.pull_into(file)
        (tmp_path / "report.html").write_bytes(make_report(file))
        return browser.open((tmp_path / "report.html").as_uri(), width)

    browser.errors.clear()
    yield show
    assert browser.errors == []
    assert browser.evaluate("performance.getEntriesByType('resource').filter(e => !e.name.startsWith('data:'))") == []
    drawn = browser.evaluate("document.querySelector('main').innerHTML")
    assert not [word for word in ("NaN", "undefined", "Infinity") if word in drawn]
