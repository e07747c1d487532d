"""The profile on 14,750 of CDLI's own records."""

import pytest

from tests.cdli import real_records
from tests.cdli.support import differing, indexed, search, use_profile
from tests.support.project import Project
from toolkit import Outbox

pytestmark = pytest.mark.mysql_only


@pytest.fixture(scope="module")
def records():
    return real_records.read_records()


@pytest.fixture(scope="module")
def cdli(records, stack, tmp_path_factory):
    with Project(stack, tmp_path_factory.mktemp("real")) as project:
        use_profile(project)
        real_records.load(project, records)
        real_records.add_long_text(project)
        project.init(triggers=True)
        # Through the outbox, where a document that the engine rejects would be left behind.
        outbox = Outbox.from_config(project.config_path)
        for name, entity in project.deployment().config.entity.items():
            outbox.enqueue(
                project.connection, [key for (key,) in project.sql(f"SELECT id FROM {entity.table}")], name
            )
        project.drain()
        yield project


def ids_where(records, condition):
    return {int(record["artifact_id"]) for record in records if condition(record)}


@pytest.mark.slow
def test_every_record_is_indexed_and_reconcile_is_clean(cdli):
    assert cdli.outbox("status <> 'done'") == []
    report = cdli.run_json("reconcile")["entities"]
    assert report["artifact"]["checked"] == 14_750 + 1
    assert [entity["findings"] for entity in report.values()] == [[]] * 5


def test_a_text_longer_than_the_term_limit_is_searchable_to_its_end(cdli):
    text = cdli.document("artifacts", real_records.LONG_TEXT_ID)["transliteration"]
    assert len(text.encode()) > 32_766
    assert real_records.LONG_TEXT_ID in search(cdli, f'transliteration:"{text.splitlines()[-1]}"')


def test_a_name_is_found_without_its_marks(cdli, records):
    in_istanbul = ids_where(records, lambda record: "Müzeleri" in record["collections"])
    assert len(in_istanbul) >= 3564
    assert search(cdli, "Muzeleri") == search(cdli, "collection_ascii:Muzeleri") == in_istanbul


def test_a_line_of_transliteration_finds_its_tablet(cdli):
    assert search(cdli, '"ARAD2-hu-la szandana"') == {real_records.LONG_TEXT_ID}
    assert 1 in search(cdli, '"GAL~a UMUN2 KU3~a"')


@pytest.mark.slow
def test_renaming_girsu_rebuilds_its_artifacts_and_no_others(cdli, records):
    from_girsu = ids_where(records, lambda record: record["provenience"] == "Girsu (mod. Tello)")
    girsu = cdli.value("SELECT id FROM proveniences WHERE provenience = 'Girsu (mod. Tello)'")
    versions = indexed(cdli, "_version")
    cdli.sql(f"UPDATE proveniences SET provenience = 'Ŋirsu (mod. Tello)' WHERE id = {girsu}")
    cdli.drain()
    assert len(from_girsu) == 5553
    assert differing(versions, indexed(cdli, "_version")) == {
        "artifacts": from_girsu,
        "proveniences": {girsu},
    }
    assert search(cdli, "provenience_ascii:Nirsu") == from_girsu
