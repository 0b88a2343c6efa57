"""Makes the README's picture from the player in the report of a traffic run on synthetic data.

python docs/make_film.py RUN
"""

import io
import json
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

REPORT = Path(sys.argv[1], "report.html").absolute()
EVERY_TICKS, MOST_TICKS = 2, 200

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.goto(REPORT.as_uri())
    episodes = json.loads(page.locator("#playback").text_content())["episodes"]
    typical = [n for n, one in enumerate(episodes) if one["title"].startswith("typical")]
    longest = max(typical, key=lambda number: episodes[number]["views"][0]["ticks"])
    page.locator("#episode").select_option(index=longest)
    frames = []
    for tick in range(0, min(episodes[longest]["views"][0]["ticks"], MOST_TICKS), EVERY_TICKS):
        page.locator("input[type=range]").fill(str(tick))
        frames.append(Image.open(io.BytesIO(page.locator(".scene").screenshot())).convert("RGB"))

palette = frames[len(frames) // 2].quantize(64, Image.Quantize.FASTOCTREE)
first, *rest = (one.quantize(palette=palette, dither=Image.Dither.NONE) for one in frames)
film = Path(__file__).parent / "images/traffic.gif"
first.save(film, save_all=True, append_images=rest, duration=50 * EVERY_TICKS, loop=0)
