"""Counts of sentences and distinct spans in public corpora, which are not part of the project."""

from pathlib import Path

import pytest

from partialab.errors import DataError
from partialab.formats import read

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="no public corpora in ../shared/data")


@pytest.mark.parametrize(
    ("pattern", "kind", "sentences", "spans"),
    [
        ("semeval2016/ABSA16_Restaurants_Train_SB1_v2.xml", "full", 2000, 1743),
        ("semeval2016/EN_REST_SB1_TEST.xml.gold", "full", 676, 612),
        ("semeval2016/SP_REST_SB1_TRAIN.xml", "full", 2070, 1861),
        ("semeval2016/restaurants_dutch_training.xml", "full", 1722, 1232),
        ("semeval2016/gold-nl-test.txt", "type", 575, 373),
        ("mams/val.xml", "full", 500, 1332),
        ("mitchell2013/en/*.coll", "full", 2350, 3288),
        ("wikigold/wikigold.conll", "full", 1696, 3558),
        ("wnut17/wnut17train.conll", "full", 3394, 1975),
        ("conll2002/ned.train", "full", 15806, 13344),
        ("userfiles/iobes_bionlp13pc.tsv", "full", 857, 2734),
    ],
)
def test_counts(pattern, kind, sentences, spans):
    said = [record.annotations[0] for path in DATA.glob(pattern) for record in read(path)]
    assert len(said) == sentences
    assert sum(len({(span.start, span.end) for span in each.spans}) for each in said) == spans
    assert {each.kind for each in said} == {kind}


@pytest.mark.parametrize("pattern", ["*.json", "*.jsonl", "*.csv", "brat_ncbi/*"])
def test_other_tools_files_are_refused_whole(pattern):
    paths = list((DATA / "userfiles").glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(DataError, match="does not read"):
            list(read(path, on_bad=lambda error: None))
