import json

from benchmarks import results_page


def test_the_page_shows_what_the_committed_results_say():
    page = results_page.PAGE.read_text(encoding="utf-8")
    assert page.count("<!-- end -->") == len(results_page.TABLES)
    assert results_page.rendered(page) == page


def test_the_committed_results_hold_no_running_text():
    def strings(value):
        if isinstance(value, dict):
            value = [*value, *value.values()]
        if isinstance(value, list):
            return [text for item in value for text in strings(item)]
        return [value] if isinstance(value, str) else []

    paths = list(results_page.PAGE.with_suffix("").rglob("*.json"))
    assert paths
    for path in paths:
        assert max(len(text.split()) for text in strings(json.loads(path.read_text()))) <= 6
