"""The HTML page, as headless Chromium lays it out."""

import html
import json
import re
import shutil
import subprocess

import pytest

from tests.usage.stored import HOSTILE, write_site

# Chromium's window cannot be as narrow as a phone, but a frame can.
PROBE = """<iframe src="page.html" width="320" height="600" onload="look(this.contentDocument)"></iframe><pre></pre>
<script>
function look(page) {
  const all = selector => [...page.querySelectorAll(selector)], box = element => element.getBoundingClientRect();
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    foreign: all("script, img, link, iframe, [src], [href]").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cut: all("text").filter(label => box(label).left < 0 || box(label).right > page.documentElement.clientWidth).length,
    lines: all(".chart").map(chart => Object.fromEntries([...chart.querySelectorAll("polyline")].map(line => [
      line.getAttribute("class"), line.getBBox().x + line.getBBox().width]))),
    narrowest: Math.min(...all(".chart").map(chart => box(chart).width)),
  });
}
</script>"""


@pytest.fixture
def chromium(files):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    options += ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]

    def run(option, name):
        command = [program, *options, f"--user-data-dir={files.folder}/profile", option, (files.folder / name).as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    return run


def test_the_page_fits_a_phone_and_prints_an_account_to_a_sheet(files, offline, chromium):
    write_site(files)
    page = offline("usage", "--state", "snapshot.json", "biology", "physics", "idle", "--format", "html").stdout
    assert page.isascii()
    files.write("page.html", page)
    files.write("probe.html", PROBE)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", chromium("--dump-dom", "probe.html"), re.DOTALL)[1]))

    assert (seen["foreign"], seen["overflow"], seen["cut"]) == (0, 0, 0)
    assert seen["text"].count(HOSTILE) == 2
    for words in ("it runs out about 2026-03-13", "it lasts the period", "Used up.", "4,900 h", "quantum"):
        assert words in seen["text"]
    assert seen["narrowest"] > 200
    today, runs_out = 100 * 59 / 90, 100 * (1000 / 14) / 90  # where the lines end, in percent of the quarter
    assert seen["lines"] == [
        pytest.approx({"used": today, "forecast": runs_out, "pace": 100}, abs=0.1),
        pytest.approx({"used": today, "forecast": 100, "pace": 100}, abs=0.1),
        pytest.approx({"used": today, "pace": 100}, abs=0.1),
    ]

    chromium(f"--print-to-pdf={files.folder}/page.pdf", "page.html")
    assert len(re.findall(rb"/Type /Page\b", (files.folder / "page.pdf").read_bytes())) == 3
