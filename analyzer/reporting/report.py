"""`--report`: the charts, the tables as CSV, and one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from analyzer.reporting.charts.style import save
from analyzer.reporting.exports import to_csv
from analyzer.reporting.folder import write_files
from analyzer.reporting.page import Code, Page, Table
from analyzer.reporting.text import inert
from analyzer.version import VERSION

TEMPLATE = Path(__file__).with_name("report.html")


def write_report(page: Page, folder: Path, record: Mapping[str, Sequence[str]]) -> Path:
    """`record` says what was run, under headings. Returns the page's path."""
    files: dict[str, bytes] = {}
    charts = []
    for chart in page.charts():
        for kind in ("png", "svg"):
            files[f"{page.command}-{chart.name}.{kind}"] = save(chart.figure, kind)
        svg = files[f"{page.command}-{chart.name}.svg"]
        charts.append({"finding": chart.finding, "svg": b64encode(svg).decode()})
    for name, frame in page.frames().items():
        files[f"{page.command}-{name}.csv"] = to_csv(frame).encode()
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["inert"] = inert
    environment.tests |= {
        "table": lambda b: isinstance(b, Table),
        "code": lambda b: isinstance(b, Code),
    }
    template = environment.from_string(TEMPLATE.read_text(encoding="utf-8"))
    html = template.render(page=page, charts=charts, record=record, version=VERSION)
    files[f"{page.command}.html"] = html.encode(errors="replace")
    return write_files(folder, page.command, files)[-1]
