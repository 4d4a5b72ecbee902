import datetime as dt
import pickle
import re
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import errframe as ef

AWKWARD = '</script><b>a.b|$x$ "c" {{1}} *d*'


def said(report):
    """The text, without its line breaks and padding."""
    return " ".join(str(report).split())


def shops(n=600):
    """`good` misses by 1, but by 5 in the north. `bad` misses by 10."""
    sign = np.resize([1, -1], n)
    zone = np.resize(np.repeat(["north", "south", "east", "west", "centre"], 2), n)
    y = np.random.default_rng(0).permutation(np.linspace(100, 300, n))
    good = y + sign * np.where(zone == "north", 5, 1)
    return pl.DataFrame({"id": range(n), "zone": zone, "y": y, "good": good, "bad": y + 10 * sign})


def about(y, p, **options):
    return said(pl.DataFrame({"y": y, "p": p}, strict=False).err.report("y", "p", **options))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_it_leads_with_plain_sentences_and_ends_with_the_basis(frame):
    text = said(frame(shops()).err.report("y", ["bad", "good"], unit="kUSD", to="USD"))
    parts = [
        "How well good predicts y",
        "good typically misses y by 1,800 USD. Half of its predictions are within 1,000 USD",
        "96% less error than always guessing the mean, which misses by 50,100 USD.",
        "Its misses come to 0.9% of the actual values. It leans neither low nor high",
        "good is the better of the 2 models: it has 82% less error than bad, and that is more than chance",
        "It is weak where zone = north: there it misses by 5,000 USD, against 1,000 USD on other rows",
        "Calibration: is it right on average?",
        "The diagnosis is",
        "zone = north 120 5,000 1,000 20% 56%",
        "north 5,000 2.4% 0 120",
        "The worst rows",
        "600 scored, and none dropped. Every model is scored on the same rows.",
        "Unit: USD, converted from kUSD.",
        "rows are taken to be independent",
        "id (an identifier)",
    ]
    assert [part for part in parts if part not in text] == []
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_every_section_is_about_the_same_rows_and_warns_once(frame, layout):
    # The rival lacks row 1, where the subject is far off.
    is_it = pl.col("id") == 1
    df = shops(200).with_columns(good=pl.col("good") + 777 * is_it, bad=pl.when(~is_it).then("bad"))
    df = df.with_columns(pl.col("good") + 50 * (pl.col("id") == 123))
    if layout == "wide":
        e = frame(df).err("y", ["bad", "good"])
    else:
        long = df.unpivot(["good", "bad"], index=["id", "zone", "y"], variable_name="m", value_name="p")
        e = frame(long.drop_nulls()).err("y", "p", model="m", key="id")
    with pytest.warns(ef.ErrframeWarning, match="no prediction from 'bad'") as caught:
        text = said(e.report(features="zone"))
    assert [warning.filename for warning in caught] == [__file__]
    assert "199 scored, and 1 dropped" in text
    assert re.search(r"north 5\.\d+ \S+% \S+ 39 ", text)
    assert "Row 123 has a residual of -49" in text
    assert "zone 123 " in text
    assert not re.search(r"-77\d", text)


def test_the_median_is_named_only_if_it_is_harder_to_beat():
    skewed = [1, 2, 3, 4, 100]
    assert "The median is a harder guess to beat, at 20.2, and p has 24% more error than that." in about(
        skewed, [y + 25 for y in skewed]
    )
    assert "median" not in about([1, 2, 3, 4, 5], [1, 2, 3, 4, 6])


@pytest.mark.parametrize(
    ("shift", "spread", "n", "sentence"),
    [
        (2, 1, 100, "It leans low: on average it is too low by 2."),
        (-2, 1, 100, "It leans high: on average it is too high by 2."),
        (0.1, 1, 20, "It shows no clear lean: on average it is too low by 0.1, which could be chance."),
        (0.05, 1, 4000, "It leans slightly low"),
    ],
)
def test_it_leans_only_where_the_numbers_show_it(shift, spread, n, sentence):
    y = np.arange(n) * 10.0
    assert sentence in about(y, y - shift - spread * np.resize([1, -1], n))


def test_a_mean_that_one_row_drives_is_not_called_typical():
    y = np.arange(50.0) * 100
    text = about(y, y + np.where(y == 700, 451, 1))
    assert (
        "p misses y by 10 on average. A typical miss is far smaller: half of its predictions are within 1,"
        in text
    )
    assert "A single row holds most of the squared error, so check its data first." in text


def test_the_worst_rows_are_said_to_lie_on_one_side():
    rng = np.random.default_rng(1)
    df = pl.DataFrame({"kind": ["rare"] * 40 + ["usual"] * 360, "coin": rng.choice(["heads", "tails"], 400)})
    df = df.with_columns(y=pl.Series(rng.normal(size=400)) + 50 * (pl.col("kind") == "rare"), p=0)
    text = said(df.err.report("y", "p"))
    assert "Of these, 100% were predicted too low." in text
    assert "It is weak where kind = rare" in text
    assert "coin =" not in text


@pytest.mark.parametrize(
    ("y", "p", "sentence"),
    [
        ([], [], "No rows could be scored"),
        ([None, None], [1, 2], "No rows could be scored"),
        ([3], [1], "p misses y by 2 in the one row scored."),
        ([1, 2, 3], [1, 2, 3], "p predicts y exactly, in all 3 rows scored."),
        ([5] * 6, [1, 2, 3, 4, 5, 6], "y has only one value here, so there is no skill to measure."),
        (
            [1, 2, 3, 4, 5],
            [5, 4, 3, 2, 1],
            "100% more error than always guessing the mean, which misses by 1.2, so it shows no skill.",
        ),
    ],
)
def test_the_edges_read_as_sentences(y, p, sentence):
    text = about(pl.Series(y, dtype=pl.Float64), pl.Series(p, dtype=pl.Float64))
    assert sentence in text
    assert not re.search(r"\b(None|nan|inf)\b", text)


def test_on_the_log_scale_a_miss_is_a_factor():
    y = np.geomspace(1, 1000, 30)
    text = about(y, y / 2, score_on="log", unit="USD")
    assert "typically misses y by a factor of 2." in text
    assert "Miss (log scale)" in text
    assert "0.693 USD" not in text


def test_times_are_early_or_late():
    due = [dt.datetime(2024, 1, day) for day in range(1, 9)]
    text = about(due, [time + dt.timedelta(minutes=3) for time in due], to="min")
    assert "It leans late: on average it is too late by 3 min." in text
    assert "2024-01-01 00:03:00" in text


def test_the_basis_states_what_was_assumed():
    df = shops(100).with_columns(volume=pl.when(pl.col("zone") == "north").then(4).otherwise(1))
    text = said(df.err.report("y", "good", weight="volume", baseline="bad", cluster="zone", time="id"))
    assert "by 3, weighted by volume." in text
    assert "70% less error than the baseline, bad, which misses by 10, but that could be chance." in text
    assert "allow for rows with the same zone being alike, and for correlation over id." in text


def test_against_names_the_rival_even_if_it_is_better():
    df = shops(100)
    assert "good beats bad: it has 82% less error" in said(df.err.report("y", "good", against="bad"))
    text = said(df.err.report("y", ["good", "bad"], against="good", title="Review"))
    assert text.startswith("Review ====== bad typically misses y by 10.")
    assert "bad is worse than good" in text


def test_a_win_that_could_be_chance_is_not_called_one():
    rng = np.random.default_rng(2)
    df = pl.DataFrame({name: rng.normal(size=40) for name in ["y", *(f"m{i}" for i in range(14))]})
    text = said(df.err.report("y", df.columns[1:]))
    assert re.search(r"has the least error of the 14 models: .* could be chance \(p = ", text)
    assert "12 of 14 models are shown" in text


def test_a_baseline_among_the_models_is_not_the_subject():
    long = shops(100).unpivot(["good", "bad"], index=["id", "y"], variable_name="m", value_name="p")
    text = said(long.err.report("y", "p", model="m", key="id", baseline="good"))
    assert "bad typically misses y by 10." in text
    assert "5.6 times the error of the baseline, good, which misses by 1.8, so it shows no skill." in text


def test_an_expression_keeps_its_meaning_when_rows_are_dropped():
    df = pl.LazyFrame({"y": [1.0, 3, 5, 7, 9, 11], "x": [1, 1, 1, 2, 2, 2]})
    with pytest.warns(ef.ErrframeWarning):
        text = said(df.err.report("y", pl.col("y").shift().alias("naive")))
    assert "1 2.00 50% 2.00 2 2 2.00 22% 2.00 3" in text


@pytest.fixture(scope="module")
def awkward():
    df = shops(200).select(
        pl.col("y").alias(AWKWARD),
        pl.col("good").alias("# 1. _new_"),
        (pl.col("zone").str.head(1) + "|<i>\n").alias("mae"),
    )
    return df.err.report(AWKWARD, "# 1. _new_", unit="<u>$", title=AWKWARD)


def test_a_users_text_stays_text_in_markdown(awkward, tmp_path):
    markdown_it = pytest.importorskip("markdown_it")
    awkward.save(tmp_path / "report.md")
    markdown = (tmp_path / "report.md").read_text("utf-8")
    page = Page(markdown_it.MarkdownIt().enable("table").render(markdown))
    assert set(page.tags) == {"h1", "h2", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert f"# 1. _new_ typically misses {AWKWARD} by 1.8 <u>$" in page.text
    assert "n|<i>\n5.00" in page.text
    assert not re.search(r"(?<!\\)\$", markdown)


def test_the_html_is_inert_and_whole(awkward, tmp_path):
    pytest.importorskip("vl_convert")
    awkward.save(str(tmp_path / "report.html"))
    html = (tmp_path / "report.html").read_text("utf-8")
    page = Page(html)
    assert not {"script", "link", "img", "a", "iframe", "i", "u"} & set(page.tags)
    assert not {"src", "href", "xlink:href"} & page.attributes
    assert not re.search(r"url\(|@import", html)
    assert page.tags.count("figure") == 3
    assert f"# 1. _new_ typically misses {AWKWARD} by 1.8 <u>$" in page.text
    assert "Actual − predicted (<u>$)" in page.text
    notebook = Page(awkward._repr_html_())
    assert "svg" in notebook.tags
    assert "body" not in notebook.tags


def test_only_saving_html_needs_the_extra(awkward, tmp_path, monkeypatch):
    for module in ("altair", "jinja2", "vl_convert"):
        monkeypatch.setitem(sys.modules, module, None)
    awkward.save(tmp_path / "report.md")
    assert Page(awkward._repr_html_()).text == str(awkward)
    with pytest.raises(ImportError, match=r"pip install altair"):
        awkward.save(tmp_path / "report.html")
    assert [path.name for path in tmp_path.iterdir()] == ["report.md"]


def test_bad_arguments_are_refused(awkward, frame):
    e = frame(shops(20)).err("y", "good")
    with pytest.raises(ef.ErrframeError, match=r"\.html or \.md"):
        awkward.save("report.pdf")
    with pytest.raises(ef.ErrframeError, match="Did you mean 'zone'"):
        e.report(features=["zones"])
    with pytest.raises(ef.ErrframeError, match="Did you mean 'bad'"):
        e.report(against="badd", features="zone")
    with pytest.raises(ef.ErrframeError, match="no model to set against"):
        e.report(against="good")
    with pytest.raises(ef.ErrframeError, match="`title` must be text"):
        e.report(title=3)


def test_the_worst_rows_say_which_case_they_are():
    df = shops().with_columns(shop=pl.col("id") % 40, day=pl.col("id") // 40)
    text = said(df.err.report("y", "good", features="zone", cluster="shop", time="day"))
    assert "Miss shop day zone" in text


def test_a_model_that_is_a_number_is_named_with_its_column():
    long = pl.concat(shops().select("id", "y", p=p, alpha=a) for a, p in [(1, "good"), (100, "bad")])
    assert said(long.err.report("y", "p", model="alpha", key="id")).startswith(
        "How well alpha = 1 predicts y"
    )


def test_intervals_that_are_cut_off_are_said_to_be():
    pytest.importorskip("vl_convert")
    df = shops().with_columns(wild=pl.when(pl.col("id") == 0).then(9000).otherwise("good"))
    assert "cut off" in df.err.report("y", ["good", "wild"], features=[]).to_html()
    assert "cut off" not in df.err.report("y", ["good", "bad"], features=[]).to_html()


def with_private_columns():
    return shops(200).with_columns(
        email=pl.format("u{}@example.org", "id"), remark=pl.format("rang {} times", pl.col("id") % 150)
    )


def test_identifiers_and_free_text_stay_off_the_page_unless_named(frame):
    e = frame(with_private_columns()).err("y", "good")
    report = e.report()
    assert not re.search(rb"@example|rang \d", report.to_markdown().encode() + pickle.dumps(report))
    assert "Miss zone bad" in said(report)
    text = said(e.report(show="email", features="zone", cluster="id"))
    assert re.search(r"Miss id email zone \d+ \S+ \S+ \S+ (\d+) u\1@example.org north", text)


def test_free_text_that_is_mostly_blank_stays_off_the_page():
    email = pl.when(pl.col("id") % 3 == 0).then("email").otherwise(pl.lit(""))
    report = with_private_columns().with_columns(email=email).err.report("y", "good")
    assert b"@example" not in pickle.dumps(report)


def test_weights_that_are_all_zero_leave_nothing_to_report():
    with pytest.warns(ef.ErrframeWarning, match="not defined"):
        report = shops(60).with_columns(w=0).err.report("y", "good", weight="w", average="zone")
    assert "No rows could be scored" in said(report)


def test_the_worst_rows_are_named_by_a_pandas_index_too():
    indexed = shops(60).to_pandas().set_index("id").err.report("y", "good", cluster="id")
    assert said(indexed) == said(shops(60).err.report("y", "good", cluster="id"))


def test_the_worst_rows_show_their_weight(frame):
    df = frame(shops(60).with_columns(exposure=2.5))
    assert "exposure zone" in said(df.err.report("y", "good", weight="exposure", features="zone"))


def test_a_report_pickles_without_its_frame():
    pytest.importorskip("vl_convert")
    report = shops(20_000).with_columns(x=pl.col("id").sin()).err.report("y", "good")
    assert len(sent := pickle.dumps(report)) < 100_000
    assert pickle.loads(sent).to_html() == report.to_html()


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.md"
    path.write_text("old")
    with pytest.raises(UnicodeError):
        shops(20).err.report("y", "good", title="caf\udce9").save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
