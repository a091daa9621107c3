"""The HTML page, as headless Chromium lays it out."""

import html
import json
import re
import shutil
import subprocess

import pytest

from tests.usage.stored import HOSTILE, write_priced_site, write_site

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


def on_a_phone(page, files, chromium):
    assert page.isascii()
    files.write("page.html", page)
    files.write("probe.html", PROBE)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", chromium("--dump-dom", "probe.html"), re.DOTALL)[1]))
    assert (seen["foreign"], seen["overflow"], seen["cut"]) == (0, 0, 0)
    return seen


def sheets(files, chromium):
    chromium(f"--print-to-pdf={files.folder}/page.pdf", "page.html")
    return len(re.findall(rb"/Type /Page\b", (files.folder / "page.pdf").read_bytes()))


def test_the_page_fits_a_phone_and_prints_the_summary_and_each_account_to_a_sheet(files, offline, chromium):
    write_site(files)
    page = offline("usage", "--state", "snapshot.json", "biology", "physics", "idle", "--format", "html").stdout
    seen = on_a_phone(page, files, chromium)
    summary = " ".join(seen["text"].split())
    assert summary.startswith("Summary Use, 2026-01-01 to 2026-03-31 CPU hours 6,726 h GPU hours 118 h")
    assert "CPU hours by month 3.53k Jan 2026 3.19k Feb" in summary
    assert "physics 5,900 h 118 h 88% biology 826 h 0 h 12%" in summary
    assert "physics GPU hours on alpha -18 h used up biology CPU hours on alpha 174 h about 2026-03-13" in summary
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
    assert sheets(files, chromium) == 4


def test_a_statement_fits_a_phone_and_prints_each_customer_to_a_sheet(files, offline, chromium):
    write_priced_site(files)
    seen = on_a_phone(offline("statement", "--state", "snapshot.json", "--format", "html").stdout, files, chromium)
    assert seen["text"].count(HOSTILE) == 3
    assert "Total 109.80 EUR Credit left 828.60 EUR" in " ".join(seen["text"].split())
    assert sheets(files, chromium) == 3


def test_the_pages_hold_members_own_allocations_and_a_flat_table(files, offline):
    def text(*words):
        page = offline("usage", "--state", "snapshot.json", *words, "--format", "html").stdout
        assert "<script" not in page
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    write_priced_site(files)
    assert "alice 2026-01-01 to 2026-03-31 1,000 h 3,540 h -2,540 h" in text("physics")
    assert f"User CPU GPU {HOSTILE} 280 h 0 h" in text("--at", "2026-02-01", "--by", "user")
