"""One report, in every format."""

from synclab.render.folder import PAGE, Conclusion, RunFolder
from synclab.render.junit import junit_xml
from synclab.render.page import html_page
from synclab.render.terminal import terminal_text
from synclab.render.tree import Report


def write_report(report: Report, folder: RunFolder) -> Conclusion:
    conclusion = Conclusion(report.verdict, report.keys, terminal_text(report, folder.path / PAGE))
    return folder.conclude(conclusion, page=html_page(report), junit=junit_xml(report))
