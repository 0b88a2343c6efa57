"""Makes the tutorial's pictures from its runs. It needs Chromium and the extra `browser`.

Follow the tutorial, and then: python docs/make_images.py runs
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

RUNS, IMAGES = Path(sys.argv[1]).absolute(), Path(__file__).parent / "images"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 800})

    def section(heading):
        return page.locator("section", has=page.get_by_role("heading", name=heading, exact=True))

    page.goto((RUNS / "first/report.html").as_uri())
    section("Figures").locator("table").screenshot(path=IMAGES / "report-figures.png")

    # Go to the episode and the tick at which other vehicles mask the most options, short of all.
    episodes = json.loads(page.locator("#playback").text_content())["episodes"]
    _, episode, tick = max(
        (
            sum(bool(one and one["vehicle"]) for one in decision["conflicts"])
            * (not decision["forced"]),
            -number,
            -decision["tick"],
        )
        for number, one in enumerate(episodes)
        for decision in one["views"][0]["decisions"]
    )
    page.locator("#episode").select_option(index=-episode)
    page.locator("input[type=range]").fill(str(-tick))
    section("Episodes").screenshot(path=IMAGES / "report-player.png")

    page.goto((RUNS / "comparison/report.html").as_uri())
    section("Methods").locator("table").screenshot(path=IMAGES / "comparison.png")
