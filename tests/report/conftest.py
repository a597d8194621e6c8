import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from stationcast.workflows.compare import compare
from tests.report.inputs import QUICK, prepared
from tests.report.visit import Visit


@pytest.fixture(scope="session")
def dataset():
    return prepared()


@pytest.fixture(scope="session")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("report") / "out"


@pytest.fixture(scope="session")
def results(dataset, out):
    return compare(dataset, "raw,persistence,mean-bias,mean-bias+adapter", out=out, seeds="0,1", **QUICK)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        assert not os.environ.get("CI"), "CI needs chromium on the PATH"
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if the page complains or asks for anything."""
    visits = []

    def open_page(path, width=1200):
        visits.append(Visit(browser, path, width))
        return visits[-1]

    yield open_page
    for each in visits:
        each.page.close()
        assert each.complaints == []
        assert each.requests == [each.address]
