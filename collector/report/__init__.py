"""The reliability report: harnesses and models compared. docs/report.md gives the formulas."""
