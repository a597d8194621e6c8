"""A page in a browser, as its reader meets it."""

import pandas as pd

PATIENCE_MS = 120_000
MARKS = "path.js-line[d], path.point[d], .bars .point path[d]"


class Visit:
    def __init__(self, browser, path, width):
        self.address, self.complaints, self.requests = path.as_uri(), [], []
        self.page = page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on(
            "request", lambda request: request.url.startswith("blob:") or self.requests.append(request.url)
        )
        page.goto(self.address)
        page.wait_for_selector("body[aria-busy=false]")

    def chart(self, name):
        return self.page.locator(f"[data-chart={name}]")

    def table(self, name):
        return self.page.locator(f"[data-table={name}]")

    def traces(self, chart, panel=0):
        """What Plotly was given, by the trace's name or else its position."""
        plot = self.chart(chart).locator(".plot").nth(panel)
        return {
            trace.get("name", index): trace for index, trace in enumerate(plot.evaluate("plot => plot.data"))
        }

    def drawn(self):
        """Whether each chart has panels, and each of them visible marks."""
        script = """(figures, marks) => Object.fromEntries(figures.map(figure => {
            const plots = [...figure.querySelectorAll('.plot')];
            const marked = plot => [...plot.querySelectorAll(marks)].some(mark => mark.getBBox().width > 0);
            return [figure.dataset.chart, plots.length > 0 && plots.every(marked)];
        }))"""
        return self.page.locator("[data-chart]").evaluate_all(script, MARKS)

    def column(self, table, position):
        return self.table(table).locator(f"tbody:not([hidden]) td:nth-child({position})").all_text_contents()

    def saved(self, button):
        with self.page.expect_download() as download:
            button.dispatch_event("click")
        return download.value.path()

    def downloaded(self, table):
        return pd.read_csv(self.saved(self.table(table).locator(".download")))

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
