import pytest

from fedrobust import InputError, Study
from tests.helpers import WARD_TOML, ward_study

LAG = {"from": "HR", "lag": 60, "range": [0, 300]}


def with_column(name, column, terms=("Temp",)):
    return {"columns": ward_study().to_dict()["columns"] | {name: column}, "terms": [*terms]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"persn": "stay"}, "unknown key 'persn'; did you mean 'person'"),
        ({"person": None, "time": None}, "independent_rows = true"),
        ({"independent_rows": True}, "independent_rows: one person's rows"),
        ({"terms": ["temp"]}, "terms: 'temp' is not under .* did you mean 'Temp'"),
        ({"terms": ["Temp", ["Temp", "Age"]]}, "'Temp' is used twice"),
        ({"terms": ["HR"]}, "is the outcome"),
        ({"terms": []}, "terms: list 1 to 32"),
        ({"terms": [[["Temp"]]]}, "terms.0: a term is"),
        ({"outcome": "Sex", "terms": ["Temp"]}, "continuous outcome"),
        ({"outcome": "MAP"}, 'add "MAP"'),
        ({"model": {"loss": "hubert"}}, "model.loss: .*'huber'"),
        ({"model": {"penalty": -1}}, "model.penalty"),
        ({"model": {"features": 1000}}, "over the limit of 1200"),
        ({"period": [0, 10]}, "period"),
        (with_column("Temp", {"range": [42, 33]}), "columns.Temp.range: .*lower one first"),
        (with_column("Temp", {"range": [0, float("inf")]}), "columns.Temp.range: .*finite"),
        (with_column("Temp", {"unit": "°C"}), "columns.Temp: give either range"),
        (with_column("Sex", {"levels": ["f", "F "]}), "twice"),
        (with_column("Sex", {"levels": [*range(101)]}), "2 to 100"),
        (with_column("before", LAG | {"lag": "a day"}), "columns.before.lag: .*not a duration"),
        (with_column("before", LAG | {"within": 60}), "its own lag"),
        (with_column("before", LAG, ["before"]) | {"time": None}, "columns.before: a lag is taken by time"),
    ],
)
def test_a_mistake_is_named_with_its_fix(changes, words):
    with pytest.raises(InputError, match=words):
        ward_study(**changes)


def test_the_hash_follows_meaning_not_layout(tmp_path):
    (tmp_path / "study.toml").write_text("\ufeff# a comment\nrevision = 1\n" + WARD_TOML, "utf-8", newline="\r\n")
    assert Study.load(tmp_path / "study.toml").hash == ward_study().hash != ward_study(revision=2).hash


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a = ", "not valid TOML"),
        (b"a = '\xb0'", "not UTF-8"),
        (b"a = " + b"[" * 9999, "nest|TOML"),
        (b"#" * 5_000_000, "limit"),
    ],
    ids=["syntax", "encoding", "nesting", "size"],
)
def test_a_file_that_is_no_study_is_refused(tmp_path, content, words):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        Study.load(tmp_path / "study.toml")
