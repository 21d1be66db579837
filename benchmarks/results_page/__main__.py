from benchmarks.results_page import PAGE, rendered

PAGE.write_text(rendered(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
