"""A report on the user's model, in the real app."""

import re
import subprocess
import sys

from support.reports import report_on

from inspector import CollateConfig, ModelReport, open_corpus
from inspector.export.snippets import model_snippet


def load(tab, path):
    tab.click(re.compile("Load a report"))
    tab.page.locator("input[type=file]").set_input_files(path)
    return tab.settle()


def test_a_report_is_loaded_followed_kept_and_removed(tab, sample_data, tmp_path):
    from playwright.sync_api import expect

    path, table = tmp_path / "model.json", tab.main.locator(".pw-row-head")
    tab.open(sample_data / "lengths").go("Compare")
    path.write_text("{}")
    expect(load(tab, path).messages).to_contain_text("model.json is not a report")
    report_on().save(path)
    expect(load(tab.reload(), path).headline).to_contain_text("parts")
    expect(table).to_contain_text("Time on your model")

    report_on(is_sound=False).save(path)
    expect(load(tab.reload(), path).headline).to_contain_text("buckets")
    expect(tab.main.locator(".st-key-model")).to_contain_text("block.<b>norm</b> (GroupNorm)")
    expect(tab.reload().go("Tune").figure("Time on your model")).to_be_visible()
    tab.go("Compare").click("Remove")
    expect(table).to_contain_text("Linear work")


def test_the_lines_on_the_export_page_make_a_report(sample_data, tmp_path):
    CollateConfig().updated({"length.max_seconds": 1}).save(tmp_path / "collate.json")
    source = model_snippet(open_corpus(sample_data / "speech"))
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True, capture_output=True)
    assert ModelReport.load(tmp_path / "model.json").padding_matters is False
