"""Counts of sentences and distinct spans in public corpora, which are not part of the project."""

from pathlib import Path

import pytest
from partialab.formats.documents import grouped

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
        ("semeval2013/*.tsv", "full", 1437, 2334),
        ("userfiles/iobes_bionlp13pc.tsv", "full", 857, 2734),
    ],
)
def test_counts(pattern, kind, sentences, spans):
    said = [record.annotations[0] for path in DATA.glob(pattern) for record in read(path)]
    assert len(said) == sentences
    assert sum(len({(span.start, span.end) for span in each.spans}) for each in said) == spans
    assert {each.kind for each in said} == {kind}


@pytest.mark.parametrize(
    ("name", "records", "spans", "bad"),
    [
        ("labelstudio_absa_de.json", 600, 824, 0),
        ("labelstudio_absa_de.csv", 600, 824, 0),
        ("labelstudio_jsonmin_pos_hi.json", 40, 910, 0),
        ("doccano_setswana.jsonl", 454, 444, 0),
        ("doccano_old_data_key_zh.jsonl", 36, 435, 0),
        ("prodigy_fashion.jsonl", 500, 238, 0),
        ("brat_ncbi", 5, 78, 0),
        ("tokens_tags_vi.json", 147, 514, 3),
        ("tokens_untyped_skillspan.jsonl", 3174, 2163, 0),
        ("bilou_nested.conll", 1, 8, 0),
        ("spacy_v2_biluo.json", 3, 7, 0),
        ("spacy_tuples.json", 2, 3, 0),
        ("spacy_ner_annotator_en.json", 1, 7, 0),
        ("kaggle_style_sparse.csv", 300, 2187, 0),
    ],
)
def test_the_files_of_other_tools(name, records, spans, bad):
    faults = []
    found = list(read(DATA / "userfiles" / name, on_bad=faults.append))
    marked = sum(len(each.spans) for record in found for each in record.annotations)
    assert (len(list(grouped(found))), marked, len(faults)) == (records, spans, bad)
