"""Self-contained HTML pages. `page` holds what any page needs, and `verdict` is the report on a `Result`."""

from pp_bayeslin.reports.verdict import write_report

__all__ = ["write_report"]
